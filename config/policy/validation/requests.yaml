# An approver decides on who asked for what, so neither may be forged or
# changed. Nothing can check that later: this policy fails closed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-requests
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [certificaterequests]
        scope: '*'
  variables:
    - name: spec
      expression: dyn(object.?spec.orValue(dyn({})))
    - name: stored
      expression: dyn(oldObject.?spec.orValue(dyn({})))
    - name: user
      expression: dyn(request.userInfo)
    - name: unrecorded
      # No username, and the CRD's default for it.
      expression: "['', 'system:unrecorded']"
    - name: anonymous
      # So it arrives where neither certlet-identity nor cert-manager's webhook fills it in.
      expression: >-
        variables.spec.?username.orValue('') in variables.unrecorded &&
        ['uid', 'groups', 'extra'].all(f, !(f in variables.spec) || size(variables.spec[f]) == 0)
    - name: extra
      expression: variables.spec.?extra.orValue({})
    - name: changed
      # Field by field and by value: a typed client drops empty fields and rewrites 24h as 24h0m0s.
      expression: >-
        oldObject == null || variables.spec == variables.stored ? [] :
        ['request', 'username', 'uid'].filter(f, variables.spec[?f].orValue('') != variables.stored[?f].orValue('') &&
          !(f == 'username' && [variables.spec, variables.stored].all(s, s[?f].orValue('') in variables.unrecorded))) +
        ['usages', 'groups'].filter(f, variables.spec[?f].orValue([]) != variables.stored[?f].orValue([])) +
        ['extra'].filter(f, variables.spec[?f].orValue({}) != variables.stored[?f].orValue({})) +
        ['isCA'].filter(f, variables.spec[?f].orValue(false) != variables.stored[?f].orValue(false)) +
        ['duration'].filter(f, (f in variables.spec) != (f in variables.stored) ||
          f in variables.spec && duration(variables.spec[f]) != duration(variables.stored[f])) +
        ['issuerRef'].filter(f, ['name', 'kind', 'group'].exists(part,
          variables.spec[?f][?part].orValue('') != variables.stored[?f][?part].orValue('')))
    - name: changedAnnotations
      expression: >-
        oldObject == null ? [] :
        (object.metadata.?annotations.orValue({}).map(k, k) + oldObject.metadata.?annotations.orValue({}).map(k, k))
          .filter(k, (k.startsWith('cert-manager.io') || k.startsWith('acme.cert-manager.io')) &&
            object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
  validations:
    # The words that open a PEM block, as base64 spells them at each offset.
    - expression: oldObject != null || variables.spec.?request.orValue('').matches('LS1CRUdJTi|LS0tQkVHSU4g|0tLUJFR0lOI')
      # cert-manager's API check, which some operators run, accepts only a refusal that has its webhook's words.
      message: >-
        spec.request: found no PEM block, want a certificate signing request in PEM, encoded in base64.
        This is certlet, in place of cert-manager's: admission webhook "webhook.cert-manager.io" denied the request: no CSR
    - expression: >-
        oldObject != null || variables.anonymous ||
        ['username', 'uid'].all(f, variables.spec[?f].orValue('') == variables.user[?f].orValue('')) &&
        sets.equivalent(variables.spec.?groups.orValue([]), variables.user.?groups.orValue([])) &&
        size(variables.extra) == size(variables.user.?extra.orValue({})) &&
        variables.extra.all(k, k in variables.user.extra && sets.equivalent(variables.extra[k], variables.user.extra[k]))
      reason: Forbidden
      messageExpression: >-
        'spec: found an identity that is not that of the requester, ' + strings.quote(variables.user.?username.orValue('')) +
        ', want username, uid, groups and extra left out'
    - expression: size(variables.changed) == 0
      messageExpression: >-
        'spec: found a change to ' + variables.changed.join(' and ') + ', want none: create a new CertificateRequest'
    - expression: size(variables.changedAnnotations) == 0
      messageExpression: >-
        'metadata.annotations: found a change to ' + strings.quote(variables.changedAnnotations[?0].orValue('')) +
        ', want none: create a new CertificateRequest'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-requests
spec:
  policyName: certlet-requests
  validationActions: [Deny]
