# What a pod needs to lease its node from Kubernetes. docs/kubernetes.md explains the Role.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tickflake
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tickflake
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tickflake
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tickflake}
subjects:
  - {kind: ServiceAccount, name: tickflake}
