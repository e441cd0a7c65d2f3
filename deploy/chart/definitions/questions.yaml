apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: questions.bridle.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bridle.dev
  scope: Namespaced
  names: {kind: Question, plural: questions, singular: question}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.asker.username
      additionalPrinterColumns:
        - {name: Asker, type: string, jsonPath: .spec.asker.username}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A question from kubectl bridle to the scheduler. It lives for a minute at most, and is no API for other programs.
          required: [spec]
          properties:
            spec:
              type: object
              required: [asker]
              properties:
                asker:
                  type: object
                  description: Whoever has created the object, as a SelfSubjectReview shows them.
                  required: [username]
                  properties:
                    username: {type: string, minLength: 1}
                    uid: {type: string}
                    groups: {type: array, items: {type: string}}
                    extra: {type: object, additionalProperties: {type: array, items: {type: string}}}
                jobs:
                  type: object
                  properties:
                    namespace: {type: string, maxLength: 63}
                    queue: {type: string, maxLength: 1024}
                why:
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string, maxLength: 63}
                    name: {type: string, minLength: 1, maxLength: 1024}
                    pod: {type: boolean}
                fit: {type: string, maxLength: 131072, description: "The pods, groups and claims that a user might create, as JSON."}
            status:
              type: object
              description: The answer.
              x-kubernetes-preserve-unknown-fields: true
