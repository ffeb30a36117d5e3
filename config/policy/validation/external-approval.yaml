# The name of an external issuer's signer holds its plural and depends on its
# scope. CEL has no discovery, so every CRD is a parameter and the issuer's own
# gets to judge. A kind with no CRD is not checked.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-external-approval
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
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
  matchConditions:
    # One condition, cheapest test first: it runs once for each CRD.
    - name: issuer-crd
      expression: >-
        params.spec.group == object.?spec.?issuerRef.?group.orValue('') &&
        params.spec.names.kind == object.spec.issuerRef.?kind.orValue('') &&
        !(params.spec.group in ['cert-manager.io', 'certlet.dev'])
  variables:
    - name: deciding
      expression: >-
        size(object.?status.?conditions.orValue([]).filter(c, c.type in ['Approved', 'Denied'])) >
        size(oldObject.?status.?conditions.orValue([]).filter(c, c.type in ['Approved', 'Denied']))
    - name: signers
      expression: params.metadata.name + '/'
    - name: signer
      expression: >-
        variables.signers + (params.spec.scope == 'Cluster' ? '' : request.namespace + '.') + object.spec.issuerRef.name
  validations:
    - expression: >-
        !variables.deciding || [variables.signers + '*', variables.signer].exists(name,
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
  name: certlet-external-approval
spec:
  policyName: certlet-external-approval
  validationActions: [Deny]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
