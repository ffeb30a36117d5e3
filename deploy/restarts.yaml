apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-restarts
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:certlet:certlet'
    name: by-certlet
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - deployments
      - statefulsets
      - daemonsets
      scope: '*'
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resourceNames:
      - certlet-restarts-probe
      resources:
      - secrets
      scope: '*'
  validations:
  - expression: request.kind.kind == 'Secret' || size(variables.changes) == 0
    message: certlet may change only the annotation certlet.dev/tls-changed-at of
      a workload's pod template
    messageExpression: '''certlet may change only the annotation certlet.dev/tls-changed-at
      of the pod template, and this update changes '' + variables.changes.join('',
      '') + ''. If it is a restart, a mutating webhook or policy added that: exempt
      '' + request.userInfo.username + '' from it, or update the workload once yourself'''
    reason: Forbidden
  - expression: request.kind.kind != 'Secret'
    message: this Secret's name is reserved for a check by certlet install
    reason: Forbidden
  variables:
  - expression: dyn(oldObject)
    name: before
  - expression: dyn(object)
    name: after
  - expression: '[[dyn(''''), variables.before, variables.after, dyn([''metadata'',
      ''spec''])], [dyn(''metadata.''), variables.before.metadata, variables.after.metadata,
      dyn([''annotations'', ''generation'', ''managedFields'', ''resourceVersion''])],
      [dyn(''metadata.annotations.''), variables.before.metadata.?annotations.orValue(dyn({})),
      variables.after.metadata.?annotations.orValue(dyn({})), dyn(request.kind.kind
      == ''DaemonSet'' ? [''deprecated.daemonset.template.generation''] : [])], [dyn(''spec.''),
      variables.before.spec, variables.after.spec, dyn([''template''])], [dyn(''spec.template.''),
      variables.before.spec.template, variables.after.spec.template, dyn([''metadata'',
      ''spec''])], [dyn(''spec.template.spec.''), variables.before.spec.template.spec,
      variables.after.spec.template.spec, dyn([])], [dyn(''spec.template.metadata.''),
      variables.before.spec.template.metadata, variables.after.spec.template.metadata,
      dyn([''annotations''])], [dyn(''spec.template.metadata.annotations.''), variables.before.spec.template.metadata.?annotations.orValue(dyn({})),
      variables.after.spec.template.metadata.?annotations.orValue(dyn({})), dyn([''certlet.dev/tls-changed-at''])]]'
    name: maps
  - expression: variables.maps.map(m, (m[1].filter(key, !(key in m[3]) && !(key in
      m[2] && m[1][key] == m[2][key])) + m[2].filter(key, !(key in m[3]) && !(key
      in m[1]))) .map(key, string(m[0]) + string(key)).join(', ')).filter(paths, paths
      != '')
    name: changes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-restarts
spec:
  policyName: certlet-restarts
  validationActions:
  - Deny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-restarts-namespaced
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  - statefulsets
  - daemonsets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-restarts-namespaced
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-restarts-namespaced
subjects:
- kind: ServiceAccount
  name: certlet
  namespace: certlet
