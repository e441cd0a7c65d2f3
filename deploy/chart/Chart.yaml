apiVersion: v2
name: bridle
description: A Kubernetes scheduler on the Apache YuniKorn core, with its admission controller
type: application
version: 0.2.0
appVersion: 0.2.0
