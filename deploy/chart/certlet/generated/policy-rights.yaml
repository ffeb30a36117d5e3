apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  name: certlet-account
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:certlet:certlet'
    name: by-certlet
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - secrets
      - configmaps
      scope: '*'
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - events
      scope: '*'
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - customresourcedefinitions
      scope: '*'
    - apiGroups:
      - certlet.dev
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - certletclusterissuers
      scope: '*'
    - apiGroups:
      - certificates.k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - clustertrustbundles
      scope: '*'
  validations:
  - expression: variables.kind != 'Secret' || !(variables.it.?type.orValue('') in
      ['kubernetes.io/service-account-token', 'bootstrap.kubernetes.io/token'])
    messageExpression: '''certlet may not write or delete a Secret of the type ''
      + string(variables.it.type)'
    reason: Forbidden
  - expression: '!(variables.kind in [''Secret'', ''ConfigMap'']) || ![dyn(object),
      dyn(oldObject)].exists(o, o != null && (o.metadata.?name.orValue('''').startsWith(''sh.helm.release.v1.'')
      || o.metadata.?labels.?owner.orValue('''') == ''helm'' && has(o.data) && ''release''
      in o.data))'
    message: certlet may not write or delete a Helm release record
    reason: Forbidden
  - expression: variables.kind != 'Event' || request.namespace == 'default' || authorizer.group('').resource('services').namespace(request.namespace).check('watch').allowed()
    message: certlet may write Events only in the namespaces that it serves, and in
      default
    reason: Forbidden
  - expression: 'variables.kind != ''CustomResourceDefinition'' || variables.it.spec.?conversion.?strategy.orValue(''None'')
      == ''None'' && variables.it.spec.scope == (request.name == ''clusterissuers.cert-manager.io''
      ? ''Cluster'' : ''Namespaced'') && !has(variables.it.metadata.ownerReferences)
      && !has(variables.it.metadata.finalizers)'
    message: certlet may create a CRD only in cert-manager's scope for it, and with
      no conversion webhook, owner or finalizer
    reason: Forbidden
  - expression: variables.kind != 'CertletClusterIssuer' || request.name == 'default'
      && size(variables.it.?spec.orValue(dyn({}))) == 0
    message: certlet may create only the CertletClusterIssuer default, with an empty
      spec
    reason: Forbidden
  - expression: variables.kind != 'ClusterTrustBundle' || variables.it.spec.?signerName.orValue('').startsWith('certletclusterissuers.certlet.dev/')
    message: certlet may write or delete only the ClusterTrustBundles of its own signers
    reason: Forbidden
  variables:
  - expression: request.kind.kind
    name: kind
  - expression: 'request.operation == ''DELETE'' ? dyn(oldObject) : dyn(object)'
    name: it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-adopt
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: object.metadata.?annotations[?'certlet.dev/adopt'].orValue('') ==
      'true'
    name: adopts
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - services
      - services/status
      scope: '*'
    - apiGroups:
      - certlet.dev
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - certificateimports
      scope: '*'
    - apiGroups:
      - admissionregistration.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      scope: '*'
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - customresourcedefinitions
      scope: '*'
    - apiGroups:
      - apiregistration.k8s.io
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - apiservices
      scope: '*'
  validations:
  - expression: variables.secrets[0] == '' || variables.holders[0] == variables.granted
      || authorizer.group('').resource('secrets').name(variables.secrets[0]).check('update').allowed()
      || size(variables.namespaces) == 0 || variables.allowedInEach
    message: certlet.dev/adopt has the Secret overwritten, so it takes the verb update
      on that Secret
    messageExpression: '''certlet.dev/adopt has the Secret '' + strings.quote(variables.secrets[0])
      + '' overwritten, so '' + strings.quote(request.userInfo.username) + '' needs
      the verb update on it in '' + (variables.namespaces.all(name, name in variables.firstTwo)
      ? variables.firstTwo.map(name, strings.quote(name)).join('' and '') : ''all
      namespaces'') + ''. Remove the annotation, or have someone with that right make
      this change'''
    reason: Forbidden
  variables:
  - expression: '[dyn(object), dyn(oldObject)].filter(o, o != null && o.metadata.?annotations[?''certlet.dev/adopt''].orValue('''')
      == ''true'')'
    name: adopters
  - expression: 'variables.adopters.map(o, string(request.kind.kind == ''CertificateImport''
      ? o.spec.secretName : o.metadata.annotations[?''certlet.dev/serving-secret''].orValue(request.kind.kind
      != ''Service'' ? '''' : o.metadata.annotations[?''service.beta.openshift.io/serving-cert-secret-name''].orValue(''''))))'
    name: secrets
  - expression: 'variables.adopters.map(o, (''namespace'' in o.metadata ? [o.metadata]
      : (has(o.webhooks) ? o.webhooks.map(w, w.clientConfig) : has(o.spec) ? [o.spec.?conversion.?webhook.?clientConfig.orValue(o.spec)]
      : []) .map(client, has(client.service), client.service)).map(holder, [string(holder[''namespace'']),
      string(holder.name)]))'
    name: holders
  - expression: 'size(variables.adopters) == 2 && variables.secrets[1] == variables.secrets[0]
      ? variables.holders[1] : []'
    name: granted
  - expression: variables.holders[0].map(holder, !(holder in variables.granted), holder[0])
    name: namespaces
  - expression: '[variables.namespaces[0]] + [variables.namespaces.filter(other, other
      != variables.namespaces[0])].map(rest, size(rest) > 0, rest[0])'
    name: firstTwo
  - expression: variables.namespaces.all(name, name in variables.firstTwo) && variables.firstTwo.all(name,
      authorizer.group('').resource('secrets').namespace(name).name(variables.secrets[0]).check('update').allowed())
    name: allowedInEach
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  name: certlet-targets
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:certlet:certlet'
    name: by-certlet
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - admissionregistration.k8s.io
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      scope: '*'
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - customresourcedefinitions
      scope: '*'
    - apiGroups:
      - apiregistration.k8s.io
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - apiservices
      scope: '*'
  validations:
  - expression: size(variables.changes) == 0
    message: certlet may change only the caBundle of a webhook configuration, CRD
      or APIService
    messageExpression: '''certlet may change only '' + (variables.isCertManagerCRD
      ? ''the caBundle, versions, names, labels and annotations of this CRD'' : ''a
      caBundle'') + '', and this update changes '' + variables.changes.join('', '')
      + ''. If a mutating webhook or policy added that, exempt '' + request.userInfo.username
      + '' from it, or update the object once yourself'''
    reason: Forbidden
  - expression: '!variables.isCertManagerCRD || variables.mayCreate || [''annotations'',
      ''labels''].all(key, variables.before.metadata[?key] == variables.after.metadata[?key])
      && [''names'', ''versions''].all(key, variables.before.spec[key] == variables.after.spec[key])'
    message: certlet may change only a caBundle in a CRD that it does not install
    reason: Forbidden
  - expression: variables.mayCreate || ['certlet.dev/serving-secret', 'certlet.dev/inject',
      'service.beta.openshift.io/inject-cabundle', 'cert-manager.io/inject-ca-from',
      'cert-manager.io/inject-ca-from-secret', 'cert-manager.io/inject-apiserver-ca']
      .exists(key, key in variables.before.metadata.?annotations.orValue(dyn({})))
    message: certlet may change a caBundle only where an annotation asks for injection
    reason: Forbidden
  variables:
  - expression: dyn(oldObject)
    name: before
  - expression: dyn(object)
    name: after
  - expression: request.kind.kind == 'CustomResourceDefinition' && request.name in
      ['certificates.cert-manager.io', 'certificaterequests.cert-manager.io', 'issuers.cert-manager.io',
      'clusterissuers.cert-manager.io']
    name: isCertManagerCRD
  - expression: variables.isCertManagerCRD && authorizer.requestResource.check('create').allowed()
    name: mayCreate
  - expression: '[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18,
      19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37,
      38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49]'
    name: digits
  - expression: 'has(variables.before.webhooks) && has(variables.after.webhooks) &&
      size(variables.before.webhooks) <= 2500 && size(variables.before.webhooks) ==
      size(variables.after.webhooks) ? size(variables.before.webhooks) : 0'
    name: pairs
  - expression: variables.digits.map(high, high * 50 < variables.pairs, variables.digits.map(low,
      high * 50 + low < variables.pairs, high * 50 + low))
    name: positions
  - expression: '[[[dyn(''''), variables.before, variables.after, dyn([''metadata'',
      ''spec'', ''status''] + (variables.pairs > 0 ? [''webhooks''] : []))], [dyn(''metadata.''),
      variables.before.metadata, variables.after.metadata, dyn([''generation'', ''managedFields'',
      ''resourceVersion''] + (variables.isCertManagerCRD ? [''annotations'', ''labels'']
      : []))], [dyn(''spec.''), variables.before.?spec.orValue(dyn({})), variables.after.?spec.orValue(dyn({})),
      dyn(request.kind.kind == ''APIService'' ? [''caBundle''] : [''conversion'']
      + (variables.isCertManagerCRD ? [''names'', ''versions''] : []))]]]'
    name: top
  - expression: '[[variables.before, variables.after].map(o, o.?spec.?conversion.orValue(dyn({})))].map(c,
      [ [dyn(''spec.conversion.''), c[0], c[1], dyn([''webhook''])], [dyn(''spec.conversion.webhook.''),
      c[0].?webhook.orValue(dyn({})), c[1].?webhook.orValue(dyn({})), dyn([''clientConfig''])],
      [dyn(''spec.conversion.webhook.clientConfig.''), c[0].?webhook.?clientConfig.orValue(dyn({})),
      c[1].?webhook.?clientConfig.orValue(dyn({})), dyn([''caBundle''])]])'
    name: conversion
  - expression: variables.positions.map(group, group.map(i, [dyn('webhooks.' + string(i)
      + '.'), variables.before.webhooks[i], variables.after.webhooks[i], dyn(['clientConfig'])]))
    name: webhooks
  - expression: variables.positions.map(group, group.map(i, [dyn('webhooks.' + string(i)
      + '.clientConfig.'), variables.before.webhooks[i].clientConfig, variables.after.webhooks[i].clientConfig,
      dyn(['caBundle'])]))
    name: clients
  - expression: (variables.top + variables.conversion + variables.webhooks + variables.clients).map(group,
      group.map(m, (m[1].filter(key, !(key in m[3]) && m[1][?key] != m[2][?key]) +
      m[2].filter(key, !(key in m[1]) && !(key in m[3]))) .map(key, string(m[0]) +
      string(key)).join(', ')).filter(paths, paths != '').join(', ')).filter(paths,
      paths != '')
    name: changes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  name: certlet-account
spec:
  policyName: certlet-account
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-adopt
spec:
  policyName: certlet-adopt
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  name: certlet-targets
spec:
  policyName: certlet-targets
  validationActions:
  - Deny
