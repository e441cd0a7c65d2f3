apiVersion: v2
name: bridle
description: A Kubernetes scheduler on the Apache YuniKorn core, with its admission controller
type: application
version: 0.1.0
appVersion: 0.1.0
