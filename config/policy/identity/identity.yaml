# Writes the requester into a new CertificateRequest, as cert-manager's webhook
# does. If this fails, certlet-requests still refuses someone else's identity.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-identity
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [certificaterequests]
        scope: '*'
  variables:
    - name: user
      expression: dyn(request.userInfo)
    # Copies, since Kubernetes 1.37 cannot convert the request's own lists to JSON.
    - name: groups
      expression: variables.user.groups.map(group, group)
    - name: extra
      expression: variables.user.extra.transformMap(key, values, values.map(value, value))
  mutations:
    # What the requester lacks is removed, not emptied: cert-manager's webhook
    # would later take a dropped empty map for a change of spec.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          ['username', 'uid', 'groups', 'extra'].map(f, f in object.spec, JSONPatch{op: 'remove', path: '/spec/' + f}) +
          ['username', 'uid'].map(f, f in variables.user, JSONPatch{op: 'add', path: '/spec/' + f, value: variables.user[f]}) +
          ['groups'].map(f, f in variables.user, JSONPatch{op: 'add', path: '/spec/groups', value: variables.groups}) +
          ['extra'].map(f, f in variables.user, JSONPatch{op: 'add', path: '/spec/extra', value: variables.extra})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-identity
spec:
  policyName: certlet-identity
