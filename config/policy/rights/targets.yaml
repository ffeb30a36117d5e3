# Injection takes the right to patch every webhook configuration, CRD and APIService, and RBAC
# cannot limit that to one field. This lets certlet's account change the caBundle of those that
# ask for it, and upgrade the CRDs that it installs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-targets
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
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        scope: '*'
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [customresourcedefinitions]
        scope: '*'
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [apiservices]
        scope: '*'
  matchConditions:
    # The chart puts in its release's namespace.
    - name: by-certlet
      expression: request.userInfo.username == 'system:serviceaccount:certlet:certlet'
  variables:
    - name: before
      expression: dyn(oldObject)
    - name: after
      expression: dyn(object)
    - name: isCertManagerCRD
      expression: >-
        request.kind.kind == 'CustomResourceDefinition' && request.name in
        ['certificates.cert-manager.io', 'certificaterequests.cert-manager.io', 'issuers.cert-manager.io', 'clusterissuers.cert-manager.io']
    # certlet installs those only where RBAC lets it create them: not in plugin mode, nor
    # with --install-crds=false. A messageExpression has no authorizer, so nothing that it uses may
    # depend on this.
    - name: mayCreate
      expression: variables.isCertManagerCRD && authorizer.requestResource.check('create').allowed()
    # Kubernetes 1.30 has no loop with an index, and pairing webhooks by name costs the square of
    # their number, which some operators take into the hundreds. So their positions are counted
    # in two digits of base 50. etcd has no room for more webhooks than that with a root in each.
    - name: digits
      expression: >-
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
        25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49]
    # 0 if the lists cannot be paired. They are then compared whole.
    - name: pairs
      expression: >-
        has(variables.before.webhooks) && has(variables.after.webhooks) && size(variables.before.webhooks) <= 2500 &&
        size(variables.before.webhooks) == size(variables.after.webhooks) ? size(variables.before.webhooks) : 0
    - name: positions
      expression: >-
        variables.digits.map(high, high * 50 < variables.pairs,
        variables.digits.map(low, high * 50 + low < variables.pairs, high * 50 + low))
    # The next four list the maps on the way to a caBundle, in groups, each map as [path, before,
    # after, exempt keys]. Every other key is compared whole, so a field that a later Kubernetes
    # adds is covered too, and a schema of any size is one comparison. An exempt key has a row of
    # its own, is written by the API server, or is certlet's to change.
    - name: top
      expression: >-
        [[[dyn(''), variables.before, variables.after, dyn(['metadata', 'spec', 'status'] + (variables.pairs > 0 ? ['webhooks'] : []))],
        [dyn('metadata.'), variables.before.metadata, variables.after.metadata,
        dyn(['generation', 'managedFields', 'resourceVersion'] + (variables.isCertManagerCRD ? ['annotations', 'labels'] : []))],
        [dyn('spec.'), variables.before.?spec.orValue(dyn({})), variables.after.?spec.orValue(dyn({})),
        dyn(request.kind.kind == 'APIService' ? ['caBundle'] : ['conversion'] + (variables.isCertManagerCRD ? ['names', 'versions'] : []))]]]
    - name: conversion
      expression: >-
        [[variables.before, variables.after].map(o, o.?spec.?conversion.orValue(dyn({})))].map(c, [
        [dyn('spec.conversion.'), c[0], c[1], dyn(['webhook'])],
        [dyn('spec.conversion.webhook.'), c[0].?webhook.orValue(dyn({})), c[1].?webhook.orValue(dyn({})), dyn(['clientConfig'])],
        [dyn('spec.conversion.webhook.clientConfig.'), c[0].?webhook.?clientConfig.orValue(dyn({})),
        c[1].?webhook.?clientConfig.orValue(dyn({})), dyn(['caBundle'])]])
    - name: webhooks
      expression: >-
        variables.positions.map(group, group.map(i,
        [dyn('webhooks.' + string(i) + '.'), variables.before.webhooks[i], variables.after.webhooks[i], dyn(['clientConfig'])]))
    - name: clients
      expression: >-
        variables.positions.map(group, group.map(i, [dyn('webhooks.' + string(i) + '.clientConfig.'),
        variables.before.webhooks[i].clientConfig, variables.after.webhooks[i].clientConfig, dyn(['caBundle'])]))
    # For each group that has any, the paths that were changed, removed or added.
    - name: changes
      expression: >-
        (variables.top + variables.conversion + variables.webhooks + variables.clients).map(group, group.map(m,
        (m[1].filter(key, !(key in m[3]) && m[1][?key] != m[2][?key]) + m[2].filter(key, !(key in m[1]) && !(key in m[3])))
        .map(key, string(m[0]) + string(key)).join(', ')).filter(paths, paths != '').join(', ')).filter(paths, paths != '')
  validations:
    - expression: size(variables.changes) == 0
      reason: Forbidden
      message: certlet may change only the caBundle of a webhook configuration, CRD or APIService
      messageExpression: >-
        'certlet may change only ' + (variables.isCertManagerCRD ? 'the caBundle, versions, names, labels and annotations of this CRD' : 'a caBundle') +
        ', and this update changes ' + variables.changes.join(', ') + '. If a mutating webhook or policy added that, exempt ' +
        request.userInfo.username + ' from it, or update the object once yourself'
    - expression: >-
        !variables.isCertManagerCRD || variables.mayCreate ||
        ['annotations', 'labels'].all(key, variables.before.metadata[?key] == variables.after.metadata[?key]) &&
        ['names', 'versions'].all(key, variables.before.spec[key] == variables.after.spec[key])
      reason: Forbidden
      message: certlet may change only a caBundle in a CRD that it does not install
    # By the rules above certlet cannot add one of these itself.
    - expression: >-
        variables.mayCreate || ['certlet.dev/serving-secret', 'certlet.dev/inject', 'service.beta.openshift.io/inject-cabundle',
        'cert-manager.io/inject-ca-from', 'cert-manager.io/inject-ca-from-secret', 'cert-manager.io/inject-apiserver-ca']
        .exists(key, key in variables.before.metadata.?annotations.orValue(dyn({})))
      reason: Forbidden
      message: certlet may change a caBundle only where an annotation asks for injection
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-targets
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  policyName: certlet-targets
  validationActions: [Deny]
