apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.bridle.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bridle.dev
  scope: Namespaced
  names: {kind: Queue, plural: queues, singular: queue, shortNames: [bq]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Running, type: integer, jsonPath: .status.runningJobs}
        - {name: Waiting, type: integer, jsonPath: .status.waitingJobs}
        - {name: Used, type: string, jsonPath: .status.summary.used}
        - {name: Guaranteed, type: string, jsonPath: .status.summary.guaranteed}
        - {name: Max, type: string, jsonPath: .status.summary.max}
        - {name: Asked, type: string, jsonPath: .status.summary.waiting, priority: 1}
        - {name: Oldest, type: date, jsonPath: .status.waitingSince, priority: 1}
        - {name: Dynamic, type: boolean, jsonPath: .status.dynamic, priority: 1}
        - {name: Path, type: string, jsonPath: .status.path, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          description: A view of one queue. The scheduler undoes edits; change the queue in ConfigMap yunikorn-configs.
          properties:
            status:
              type: object
              description: The queue's limits, and the totals of the queue and those below it.
              properties:
                path: {type: string, description: The queue's full name.}
                state: {type: string, description: "Active, or Draining once the queue has left the queue file."}
                dynamic: {type: boolean, description: Whether a placement rule has made the queue.}
                guaranteed: {type: object, additionalProperties: {type: string}, description: What the queue may preempt for.}
                max:
                  type: object
                  additionalProperties: {type: string}
                  description: The least of its own maximum and those above it. The root's is the size of the cluster.
                maxApplications: {type: integer, description: How many applications may run at once.}
                used: {type: object, additionalProperties: {type: string}, description: What the pods on nodes are charged.}
                borrowed: {type: object, additionalProperties: {type: string}, description: The part of used that is above guaranteed.}
                waiting: {type: object, additionalProperties: {type: string}, description: What the pods without a node ask for.}
                runningJobs: {type: integer, description: "Jobs that have a pod on a node."}
                waitingJobs: {type: integer, description: "Jobs that have a pod without a node."}
                waitingSince: {type: string, format: date-time, description: When the oldest waiting pod was created.}
                summary: {type: object, additionalProperties: {type: string}, description: "The amounts as text, for kubectl get."}
