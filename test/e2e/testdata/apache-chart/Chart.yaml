apiVersion: v2
name: yunikorn
description: A stand-in with the object names, selectors and hooks of Apache YuniKorn's chart
version: 1.9.0
