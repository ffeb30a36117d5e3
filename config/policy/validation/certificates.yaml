# The fields that most Certificates have. Whatever cannot be evaluated here is
# let through: certlet checks the spec again before it acts.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-certificates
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
        resources: [certificates]
        scope: '*'
  matchConditions:
    # An invalid stored spec must not keep labels or finalizers from changing.
    - name: new-spec
      expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp) && oldObject.?spec != object.?spec
  variables:
    - name: spec
      expression: dyn(object.?spec.orValue(dyn({})))
    - name: secretName
      expression: variables.spec.?secretName.orValue('')
    - name: commonNameBytes
      expression: size(bytes(variables.spec.?commonName.orValue('')))
    - name: algorithm
      expression: variables.spec.?privateKey.?algorithm.orValue('RSA')
    - name: size
      expression: variables.spec.?privateKey.?size.orValue(0)
    - name: duration
      expression: variables.spec.?duration.orValue('2160h')
    - name: renewBefore
      expression: variables.spec.?renewBefore.orValue('')
  validations:
    - expression: >-
        size(variables.secretName) <= 253 &&
        variables.secretName.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
      messageExpression: >-
        'spec.secretName: found ' + strings.quote(variables.secretName) +
        ", want a Secret's name: at most 253 lower-case letters, digits, '-' and '.'"
    - expression: >-
        ['dnsNames', 'commonName', 'literalSubject', 'ipAddresses', 'uris', 'emailAddresses', 'otherNames']
          .exists(f, f in variables.spec && size(variables.spec[f]) > 0)
      message: "spec: found no name, want a common name or at least one of dnsNames, ipAddresses, uris, emailAddresses and otherNames"
    - expression: variables.commonNameBytes <= 64
      messageExpression: >-
        'spec.commonName: found ' + string(variables.commonNameBytes) + ' bytes, want at most 64; put long names in dnsNames'
    - expression: >-
        variables.size <= 0 || (variables.algorithm == 'RSA' ? variables.size >= 2048 && variables.size <= 8192 :
        variables.algorithm != 'ECDSA' || variables.size in [256, 384, 521])
      messageExpression: >-
        'spec.privateKey.size: found ' + string(variables.size) + ', want ' +
        (variables.algorithm == 'RSA' ? '2048 to 8192 for an RSA key' : '256, 384 or 521 for an ECDSA key')
    - expression: duration(variables.duration) >= duration('1h')
      messageExpression: >-
        'spec.duration: found ' + variables.duration + ', want at least 1h'
    - expression: >-
        variables.renewBefore == '' ||
        duration(variables.renewBefore) >= duration('5m') && duration(variables.renewBefore) < duration(variables.duration)
      messageExpression: >-
        'spec.renewBefore: found ' + variables.renewBefore + ', want at least 5m and less than the duration, ' + variables.duration
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-certificates
spec:
  policyName: certlet-certificates
  validationActions: [Deny]
