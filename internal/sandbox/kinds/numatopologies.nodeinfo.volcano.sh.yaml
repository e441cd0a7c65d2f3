# The fields of Volcano's Numatopology.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: numatopologies.nodeinfo.volcano.sh}
spec:
  group: nodeinfo.volcano.sh
  scope: Cluster
  names: {kind: Numatopology, plural: numatopologies, singular: numatopology}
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
                policies: {type: object, additionalProperties: {type: string}}
                resReserved: {type: object, additionalProperties: {type: string}}
                numares:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      allocatable: {type: string}
                      capacity: {type: integer}
                cpuDetail:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      numa: {type: integer}
                      socket: {type: integer}
                      core: {type: integer}
