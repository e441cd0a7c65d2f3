# The fields of a NodeResourceTopology. Zones are not checked, so that a spec can write a malformed one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  # The API server asks for this in every group under k8s.io.
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for the sandbox"}
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names: {kind: NodeResourceTopology, plural: noderesourcetopologies, singular: noderesourcetopology}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            topologyPolicies: {type: array, items: {type: string}}
            attributes:
              type: array
              items:
                type: object
                properties:
                  name: {type: string}
                  value: {type: string}
            zones:
              type: array
              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
