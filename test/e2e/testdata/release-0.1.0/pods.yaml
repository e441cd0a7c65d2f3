# Three gangs as release 0.1.0 left them, without what the API server and the kubelets add:
# "partial" has two of three placeholders bound, "started" has swapped one of two, and "waiting" has none bound.
apiVersion: v1
kind: Pod
metadata:
  annotations: {yunikorn.apache.org/allow-preemption: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000, yunikorn.apache.org/task-group-name: workers,
    yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":3,"minResource":{"cpu":"3"},"nodeSelector":{"kubernetes.io/hostname":"node-2"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {applicationId: partial, member: partial, queue: root.batch, yunikorn.apache.org/app-id: partial, yunikorn.apache.org/queue: root.batch}
  name: partial-0
spec:
  automountServiceAccountToken: false
  containers:
  - image: pause
    imagePullPolicy: Always
    name: main
    resources:
      requests: {cpu: '3'}
  restartPolicy: Always
  schedulerName: yunikorn
  securityContext: {}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:49Z', message: Waiting for the gang of application partial to reserve its placeholders, reason: SchedulingSkipped, status: 'False', type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {internal.yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000,
    yunikorn.apache.org/task-group-name: workers, yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":3,"minResource":{"cpu":"3"},"nodeSelector":{"kubernetes.io/hostname":"node-2"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {placeholder: 'true', topology.kubernetes.io/zone: zone-a, yunikorn.apache.org/app-id: partial, yunikorn.apache.org/queue: root.batch}
  name: tg-partial-workers-85mmdxsw8m
  ownerReferences:
  - {apiVersion: v1, blockOwnerDeletion: true, controller: false, kind: Pod, name: partial-0, uid: 72345a0c-32f4-490a-bf6b-61abb505575b}
spec:
  containers:
  - image: registry.k8s.io/pause:3.7
    imagePullPolicy: IfNotPresent
    name: pause
    resources:
      limits: {cpu: '3'}
      requests: {cpu: '3'}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      privileged: false
      readOnlyRootFilesystem: true
  nodeName: node-2
  nodeSelector: {kubernetes.io/hostname: node-2}
  restartPolicy: Never
  schedulerName: yunikorn
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:49Z', status: 'True', type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {internal.yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000,
    yunikorn.apache.org/task-group-name: workers, yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":3,"minResource":{"cpu":"3"},"nodeSelector":{"kubernetes.io/hostname":"node-2"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {placeholder: 'true', yunikorn.apache.org/app-id: partial, yunikorn.apache.org/queue: root.batch}
  name: tg-partial-workers-jstb5sxmr2
  ownerReferences:
  - {apiVersion: v1, blockOwnerDeletion: true, controller: false, kind: Pod, name: partial-0, uid: 72345a0c-32f4-490a-bf6b-61abb505575b}
spec:
  containers:
  - image: registry.k8s.io/pause:3.7
    imagePullPolicy: IfNotPresent
    name: pause
    resources:
      limits: {cpu: '3'}
      requests: {cpu: '3'}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      privileged: false
      readOnlyRootFilesystem: true
  nodeSelector: {kubernetes.io/hostname: node-2}
  restartPolicy: Never
  schedulerName: yunikorn
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:49Z', message: '0/3 nodes are available: 1 Insufficient cpu, 1 node(s) didn''t match Pod''s node affinity/selector, 1 node(s) were unschedulable.', reason: Unschedulable,
    status: 'False', type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {internal.yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000,
    yunikorn.apache.org/task-group-name: workers, yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":3,"minResource":{"cpu":"3"},"nodeSelector":{"kubernetes.io/hostname":"node-2"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {placeholder: 'true', topology.kubernetes.io/zone: zone-a, yunikorn.apache.org/app-id: partial, yunikorn.apache.org/queue: root.batch}
  name: tg-partial-workers-twd926t8qg
  ownerReferences:
  - {apiVersion: v1, blockOwnerDeletion: true, controller: false, kind: Pod, name: partial-0, uid: 72345a0c-32f4-490a-bf6b-61abb505575b}
spec:
  containers:
  - image: registry.k8s.io/pause:3.7
    imagePullPolicy: IfNotPresent
    name: pause
    resources:
      limits: {cpu: '3'}
      requests: {cpu: '3'}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      privileged: false
      readOnlyRootFilesystem: true
  nodeName: node-2
  nodeSelector: {kubernetes.io/hostname: node-2}
  restartPolicy: Never
  schedulerName: yunikorn
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:49Z', status: 'True', type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {yunikorn.apache.org/allow-preemption: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000, yunikorn.apache.org/task-group-name: workers,
    yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":2,"minResource":{"cpu":"2"},"nodeSelector":{"kubernetes.io/hostname":"node-1"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {applicationId: started, member: started, queue: root.batch, topology.kubernetes.io/zone: zone-a, yunikorn.apache.org/app-id: started, yunikorn.apache.org/queue: root.batch}
  name: started-0
spec:
  automountServiceAccountToken: false
  containers:
  - image: pause
    imagePullPolicy: Always
    name: main
    resources:
      requests: {cpu: '2'}
  nodeName: node-1
  restartPolicy: Always
  schedulerName: yunikorn
  securityContext: {}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:48Z', status: 'True', type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {internal.yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000,
    yunikorn.apache.org/task-group-name: workers, yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":2,"minResource":{"cpu":"2"},"nodeSelector":{"kubernetes.io/hostname":"node-1"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {placeholder: 'true', topology.kubernetes.io/zone: zone-a, yunikorn.apache.org/app-id: started, yunikorn.apache.org/queue: root.batch}
  name: tg-started-workers-thfp4g7zdm
  ownerReferences:
  - {apiVersion: v1, blockOwnerDeletion: true, controller: false, kind: Pod, name: started-0, uid: 154602ea-31e1-41b3-a2d2-28b29bb37292}
spec:
  containers:
  - image: registry.k8s.io/pause:3.7
    imagePullPolicy: IfNotPresent
    name: pause
    resources:
      limits: {cpu: '2'}
      requests: {cpu: '2'}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      privileged: false
      readOnlyRootFilesystem: true
  nodeName: node-1
  nodeSelector: {kubernetes.io/hostname: node-1}
  restartPolicy: Never
  schedulerName: yunikorn
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:48Z', status: 'True', type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {yunikorn.apache.org/allow-preemption: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000, yunikorn.apache.org/task-group-name: workers,
    yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":2,"minResource":{"cpu":"1"},"nodeSelector":{"kubernetes.io/hostname":"node-3"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {applicationId: waiting, member: waiting, queue: root.batch, yunikorn.apache.org/app-id: waiting, yunikorn.apache.org/queue: root.batch}
  name: waiting-0
spec:
  automountServiceAccountToken: false
  containers:
  - image: pause
    imagePullPolicy: Always
    name: main
    resources:
      requests: {cpu: '1'}
  restartPolicy: Always
  schedulerName: yunikorn
  securityContext: {}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:50Z', message: Waiting for the gang of application waiting to reserve its placeholders, reason: SchedulingSkipped, status: 'False', type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {internal.yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000,
    yunikorn.apache.org/task-group-name: workers, yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":2,"minResource":{"cpu":"1"},"nodeSelector":{"kubernetes.io/hostname":"node-3"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {placeholder: 'true', yunikorn.apache.org/app-id: waiting, yunikorn.apache.org/queue: root.batch}
  name: tg-waiting-workers-drhwbr9lm7
  ownerReferences:
  - {apiVersion: v1, blockOwnerDeletion: true, controller: false, kind: Pod, name: waiting-0, uid: 9f6f570d-e794-4721-88af-e7d1a1e21a2d}
spec:
  containers:
  - image: registry.k8s.io/pause:3.7
    imagePullPolicy: IfNotPresent
    name: pause
    resources:
      limits: {cpu: '1'}
      requests: {cpu: '1'}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      privileged: false
      readOnlyRootFilesystem: true
  nodeSelector: {kubernetes.io/hostname: node-3}
  restartPolicy: Never
  schedulerName: yunikorn
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:49Z', message: '0/3 nodes are available: 1 node(s) were unschedulable, 2 node(s) didn''t match Pod''s node affinity/selector.', reason: Unschedulable, status: 'False',
    type: PodScheduled}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {internal.yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/placeholder: 'true', yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=2000000000,
    yunikorn.apache.org/task-group-name: workers, yunikorn.apache.org/task-groups: '[{"name":"workers","minMember":2,"minResource":{"cpu":"1"},"nodeSelector":{"kubernetes.io/hostname":"node-3"}}]', yunikorn.apache.org/user.info: '{"user":"admin","groups":["system:masters","system:authenticated"]}'}
  labels: {placeholder: 'true', yunikorn.apache.org/app-id: waiting, yunikorn.apache.org/queue: root.batch}
  name: tg-waiting-workers-dz6mtnrjtq
  ownerReferences:
  - {apiVersion: v1, blockOwnerDeletion: true, controller: false, kind: Pod, name: waiting-0, uid: 9f6f570d-e794-4721-88af-e7d1a1e21a2d}
spec:
  containers:
  - image: registry.k8s.io/pause:3.7
    imagePullPolicy: IfNotPresent
    name: pause
    resources:
      limits: {cpu: '1'}
      requests: {cpu: '1'}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      privileged: false
      readOnlyRootFilesystem: true
  nodeSelector: {kubernetes.io/hostname: node-3}
  restartPolicy: Never
  schedulerName: yunikorn
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 0
status:
  conditions:
  - {lastTransitionTime: '2026-12-29T12:14:49Z', message: '0/3 nodes are available: 1 node(s) were unschedulable, 2 node(s) didn''t match Pod''s node affinity/selector.', reason: Unschedulable, status: 'False',
    type: PodScheduled}
