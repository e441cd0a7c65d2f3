# The fields of Volcano's HyperNode.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hypernodes.topology.volcano.sh}
spec:
  group: topology.volcano.sh
  scope: Cluster
  names: {kind: HyperNode, plural: hypernodes, singular: hypernode}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                tier: {type: integer}
                tierName: {type: string}
                members:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string, enum: [Node, HyperNode]}
                      selector: {type: object, x-kubernetes-preserve-unknown-fields: true}
