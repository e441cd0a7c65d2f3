apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queueusages.bridle.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bridle.dev
  scope: Namespaced
  names: {kind: QueueUsage, plural: queueusages, singular: queueusage}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Counted until, type: string, jsonPath: .countedUntil}
      schema:
        openAPIV3Schema:
          type: object
          description: One part of one day's usage by each queue. Read it with kubectl bridle usage.
          required: [day, countedUntil]
          properties:
            day: {type: string, format: date, description: "The day, in UTC."}
            countedUntil: {type: string, format: date-time, description: The moment up to which the totals go.}
            totals:
              type: array
              items:
                type: object
                required: [queue]
                properties:
                  queue: {type: string}
                  seconds: {type: object, additionalProperties: {type: number}, description: "Amounts times seconds, by resource."}
