# Cuts the other rights of certlet's account down to what it does with them, where RBAC cannot.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-account
  annotations:
    # Argo CD then applies it before the rights, and prunes it after them.
    argocd.argoproj.io/sync-wave: "-1"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [secrets, configmaps]
        scope: '*'
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [events]
        scope: '*'
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [customresourcedefinitions]
        scope: '*'
      - apiGroups: [certlet.dev]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [certletclusterissuers]
        scope: '*'
      - apiGroups: [certificates.k8s.io]
        apiVersions: ['*']
        operations: [CREATE, UPDATE, DELETE]
        resources: [clustertrustbundles]
        scope: '*'
  matchConditions:
    # The chart puts in its release's namespace.
    - name: by-certlet
      expression: request.userInfo.username == 'system:serviceaccount:certlet:certlet'
  variables:
    - name: kind
      expression: request.kind.kind
    # The object as it will be stored, or the one that is being deleted.
    - name: it
      expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
  validations:
    # Kubernetes fills the first with a token of the account that it names, and takes the second
    # as a login. Either would be a way round every other rule.
    - expression: >-
        variables.kind != 'Secret' ||
        !(variables.it.?type.orValue('') in ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'])
      reason: Forbidden
      messageExpression: "'certlet may not write or delete a Secret of the type ' + string(variables.it.type)"
    # `helm rollback` applies what a release record holds, with its caller's rights. Helm finds a
    # record by its name or by this label, and skips whatever has no key `release`. So the label
    # alone, which a secretTemplate may set, makes no record.
    - expression: >-
        !(variables.kind in ['Secret', 'ConfigMap']) || ![dyn(object), dyn(oldObject)].exists(o, o != null &&
        (o.metadata.?name.orValue('').startsWith('sh.helm.release.v1.') ||
        o.metadata.?labels.?owner.orValue('') == 'helm' && has(o.data) && 'release' in o.data))
      reason: Forbidden
      message: certlet may not write or delete a Helm release record
    # A namespace is served if certlet may watch its Services. Not its Secrets, so that certlet can
    # still report that it has lost those.
    - expression: >-
        variables.kind != 'Event' || request.namespace == 'default' ||
        authorizer.group('').resource('services').namespace(request.namespace).check('watch').allowed()
      reason: Forbidden
      message: certlet may write Events only in the namespaces that it serves, and in default
    # RBAC limits the names. A conversion webhook would be sent every namespace's objects, and an
    # owner that is gone would have the garbage collector delete them.
    - expression: >-
        variables.kind != 'CustomResourceDefinition' ||
        variables.it.spec.?conversion.?strategy.orValue('None') == 'None' &&
        variables.it.spec.scope == (request.name == 'clusterissuers.cert-manager.io' ? 'Cluster' : 'Namespaced') &&
        !has(variables.it.metadata.ownerReferences) && !has(variables.it.metadata.finalizers)
      reason: Forbidden
      message: certlet may create a CRD only in cert-manager's scope for it, and with no conversion webhook, owner or finalizer
    - expression: >-
        variables.kind != 'CertletClusterIssuer' ||
        request.name == 'default' && size(variables.it.?spec.orValue(dyn({}))) == 0
      reason: Forbidden
      message: certlet may create only the CertletClusterIssuer default, with an empty spec
    # A bundle's signerName cannot change.
    - expression: >-
        variables.kind != 'ClusterTrustBundle' ||
        variables.it.spec.?signerName.orValue('').startsWith('certletclusterissuers.certlet.dev/')
      reason: Forbidden
      message: certlet may write or delete only the ClusterTrustBundles of its own signers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-account
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  policyName: certlet-account
  validationActions: [Deny]
