# certlet does not serve acme, vault and venafi, and leaves their settings to cert-manager.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-issuers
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
        resources: [issuers, clusterissuers]
        scope: '*'
  matchConditions:
    - name: new-spec
      expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp) && oldObject.?spec != object.?spec
  variables:
    - name: types
      expression: "['ca', 'selfSigned', 'acme', 'vault', 'venafi'].filter(t, t in dyn(object.spec))"
  validations:
    # Any field will do, since a later cert-manager may have more types.
    - expression: size(dyn(object.spec)) > 0
      message: "spec: found no issuer type, want exactly one, such as selfSigned or ca"
    - expression: size(variables.types) <= 1
      messageExpression: "'spec: found ' + variables.types.join(' and ') + ', want exactly one issuer type'"
    - expression: object.spec.?ca.?secretName != optional.of('')
      message: "spec.ca.secretName: found nothing, want the name of the Secret that holds the CA"
    - expression: "!('' in object.spec.?ca.?ocspServers.orValue([]))"
      message: "spec.ca.ocspServers: found an empty entry, want a URL"
    - expression: "!('' in object.spec.?ca.?issuingCertificateURLs.orValue([]))"
      message: "spec.ca.issuingCertificateURLs: found an empty entry, want a URL"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-issuers
spec:
  policyName: certlet-issuers
  validationActions: [Deny]
