apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-issuer-refs
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [certificates, certificaterequests]
        scope: '*'
  matchConditions:
    - name: new-spec
      expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp) && oldObject.?spec != object.?spec
    # Spares the API server the rules and their messages for nearly every object.
    - name: unusual
      expression: >-
        has(object.spec) &&
        (object.spec.issuerRef.name == '' || !(object.spec.issuerRef.?kind.orValue('') in ['', 'Issuer', 'ClusterIssuer']))
  variables:
    - name: kind
      expression: object.spec.issuerRef.?kind.orValue('')
  validations:
    - expression: object.spec.issuerRef.name != ''
      message: "spec.issuerRef.name: found nothing, want an issuer's name"
    - expression: >-
        variables.kind in ['', 'Issuer', 'ClusterIssuer'] ||
        !(object.spec.issuerRef.?group.orValue('') in ['', 'cert-manager.io'])
      messageExpression: >-
        'spec.issuerRef.kind: found ' + strings.quote(variables.kind) +
        ", want Issuer or ClusterIssuer, or else that kind's API group in spec.issuerRef.group"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-issuer-refs
spec:
  policyName: certlet-issuer-refs
  validationActions: [Deny]
