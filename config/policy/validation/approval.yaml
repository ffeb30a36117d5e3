# A request is approved or denied once, for good, by someone who holds the verb
# approve on its signer. This policy knows the signers of cert-manager and
# certlet; certlet-external-approval looks up the others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-approval
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [certificaterequests/status]
        scope: '*'
  variables:
    - name: decisions
      expression: object.?status.?conditions.orValue([]).filter(c, c.type in ['Approved', 'Denied'])
    - name: stored
      expression: oldObject.?status.?conditions.orValue([]).filter(c, c.type in ['Approved', 'Denied'])
    - name: deciding
      expression: size(variables.decisions) > size(variables.stored)
    - name: group
      expression: "object.spec.issuerRef.?group.orValue('') == '' ? 'cert-manager.io' : object.spec.issuerRef.group"
    - name: kind
      expression: object.spec.issuerRef.?kind.orValue('')
    - name: kinds
      # An external issuer may serve a request that names no kind, so that one needs
      # the right to approve for the default kind, whether or not its group has it.
      expression: >-
        {'cert-manager.io': {'': 'issuers', 'Issuer': 'issuers', 'ClusterIssuer': 'clusterissuers'},
         'certlet.dev': {'CertletIssuer': 'certletissuers', 'CertletClusterIssuer': 'certletclusterissuers'}
        }[?variables.group].orValue({'': 'issuers'})
    - name: signers
      expression: variables.kinds[variables.kind] + '.' + variables.group + '/'
    - name: signer
      expression: >-
        variables.signers + (variables.kind.endsWith('ClusterIssuer') ? '' : request.namespace + '.') + object.spec.issuerRef.name
  validations:
    # By value: a typed client drops empty fields and rewrites times in whole seconds of UTC.
    - expression: >-
        variables.stored.all(old, variables.decisions.exists(c, c == old ||
          c.type == old.type && c.status == old.status &&
          c.?reason.orValue('') == old.?reason.orValue('') && c.?message.orValue('') == old.?message.orValue('') &&
          has(c.lastTransitionTime) == has(old.lastTransitionTime) &&
          (!has(c.lastTransitionTime) || int(timestamp(c.lastTransitionTime)) == int(timestamp(old.lastTransitionTime)))))
      message: "status.conditions: found Approved or Denied changed or removed, want it kept: create a new CertificateRequest"
    - expression: "!variables.deciding || size(variables.decisions) == 1"
      message: "status.conditions: found more than one decision, want either Approved or Denied"
    - expression: "!variables.deciding || variables.decisions.all(c, c.status == 'True')"
      message: "status.conditions: found Approved or Denied with another status, want True"
    - expression: >-
        !variables.deciding || variables.kind in variables.kinds || !(variables.group in ['cert-manager.io', 'certlet.dev'])
      messageExpression: >-
        'spec.issuerRef.kind: found ' + strings.quote(variables.kind) + ', want a kind of issuer that ' + variables.group + ' has'
    - expression: >-
        !variables.deciding || !(variables.kind in variables.kinds) || [variables.signers + '*', variables.signer].exists(name,
          authorizer.group('cert-manager.io').resource('signers').name(name).check('approve').allowed())
      reason: Forbidden
      message: "status.conditions: the requester lacks the verb approve on this request's signer"
      messageExpression: >-
        'status.conditions: ' + strings.quote(request.userInfo.username) + ' may not approve or deny this request: ' +
        'that takes the verb approve on signers.cert-manager.io named ' + variables.signers + '* or ' + strings.quote(variables.signer)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-approval
spec:
  policyName: certlet-approval
  validationActions: [Deny]
