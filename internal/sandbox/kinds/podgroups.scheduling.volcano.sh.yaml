# The fields of Volcano's PodGroup. Like the original, it has no status subresource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.scheduling.volcano.sh}
spec:
  group: scheduling.volcano.sh
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups, singular: podgroup}
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: MinMember, type: integer, jsonPath: .spec.minMember}
        - {name: Running, type: integer, jsonPath: .status.running}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                minMember: {type: integer, format: int32, minimum: 0}
                minTaskMember: {type: object, additionalProperties: {type: integer, format: int32}}
                minResources: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                queue: {type: string, default: default}
                priorityClassName: {type: string}
                networkTopology: &topology
                  type: object
                  properties:
                    mode: {type: string, enum: [hard, soft], default: hard}
                    highestTierAllowed: {type: integer}
                    highestTierName: {type: string}
                subGroupPolicy:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      labelSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      matchLabelKeys: {type: array, items: {type: string}}
                      subGroupSize: {type: integer, format: int32, default: 1}
                      minSubGroups: {type: integer, format: int32, default: 0}
                      networkTopology: *topology
            status:
              type: object
              properties:
                phase: {type: string}
                running: {type: integer, format: int32}
                succeeded: {type: integer, format: int32}
                failed: {type: integer, format: int32}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      transitionID: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      reason: {type: string}
                      message: {type: string}
