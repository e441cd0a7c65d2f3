// This file is empty. Its presence lets internals.go declare functions without a body.
