apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-identity
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - cert-manager.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - certificaterequests
      scope: '*'
  mutations:
  - jsonPatch:
      expression: '[''username'', ''uid'', ''groups'', ''extra''].map(f, f in object.spec,
        JSONPatch{op: ''remove'', path: ''/spec/'' + f}) + [''username'', ''uid''].map(f,
        f in variables.user, JSONPatch{op: ''add'', path: ''/spec/'' + f, value: variables.user[f]})
        + [''groups''].map(f, f in variables.user, JSONPatch{op: ''add'', path: ''/spec/groups'',
        value: variables.groups}) + [''extra''].map(f, f in variables.user, JSONPatch{op:
        ''add'', path: ''/spec/extra'', value: variables.extra})'
    patchType: JSONPatch
  reinvocationPolicy: Never
  variables:
  - expression: dyn(request.userInfo)
    name: user
  - expression: variables.user.groups.map(group, group)
    name: groups
  - expression: variables.user.extra.transformMap(key, values, values.map(value, value))
    name: extra
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-identity
spec:
  policyName: certlet-identity
