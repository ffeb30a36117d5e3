# Earlier releases gave a CertletIssuer's CA Secret an owner reference. Restored with it, the
# Secret would be garbage-collected at once, since the issuer of that UID is gone.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-ca-restore
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: certlet
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [secrets]
        scope: '*'
  matchConditions:
    - name: ca-owned-by-its-issuer
      expression: >-
        object.?type.orValue('') == 'certlet.dev/authority' &&
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'CertletIssuer')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'remove', path: '/metadata/ownerReferences'}]"
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-ca-restore
spec:
  policyName: certlet-ca-restore
