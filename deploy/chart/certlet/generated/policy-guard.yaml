apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-ca-bundle-guard
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      [[oldObject, object].map(o, o.metadata.?annotations.orValue({}).transformMap(key, value,

        key == 'certlet.dev/inject' ? value == 'true' || value.startsWith('CertletClusterIssuer/') :
        key == 'cert-manager.io/inject-apiserver-ca' ? value == 'true' :
        key in ['certlet.dev/serving-secret', 'cert-manager.io/inject-ca-from', 'cert-manager.io/inject-ca-from-secret'] && value != '',
        value))
      ].all(asked, size(asked[0]) > 0 ? asked[0] == asked[1] : asked[1].exists(key, key.startsWith('certlet.dev/')))
    name: same-injection
  - expression: |-
      (has(object.webhooks) ? object.webhooks.map(w, w.clientConfig) :

        has(object.spec) ? [object.spec.?conversion.?webhook.?clientConfig.orValue(object.spec)] : [])
      .map(client, has(client.service) || has(client.url), client.?caBundle.orValue('')) .exists(bundle, size(bundle) < 360 ||

        size(bundle) < 4096 && !bundle.matches('CRUdJTiBDRVJU|QkVHSU4gQ0VS|JFR0lOIENFUlR'))
    name: placeholder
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
  mutations:
  - jsonPatch:
      expression: |-
        variables.restorable.map(name,

          JSONPatch{op: 'add', path: variables.paths[name] + '/caBundle', value: variables.old[name].caBundle})
    patchType: JSONPatch
  reinvocationPolicy: Never
  variables:
  - expression: 'has(oldObject.webhooks) ? oldObject.webhooks.transformMapEntry(i,
      w, {w.name: w.clientConfig}) : has(oldObject.spec) ? {'''': oldObject.spec.?conversion.?webhook.?clientConfig.orValue(oldObject.spec)}
      : {}'
    name: old
  - expression: 'has(object.webhooks) ? object.webhooks.transformMapEntry(i, w, {w.name:
      w.clientConfig}) : {'''': object.spec.?conversion.?webhook.?clientConfig.orValue(object.spec)}'
    name: new
  - expression: 'has(object.webhooks) ? object.webhooks.transformMapEntry(i, w, {w.name:
      ''/webhooks/'' + string(i) + ''/clientConfig''}) : {'''': has(object.spec.conversion)
      ? ''/spec/conversion/webhook/clientConfig'' : ''/spec''}'
    name: paths
  - expression: |-
      variables.new.filter(name, [variables.new[name].?caBundle.orValue('')].all(bundle, size(bundle) < 360 ||

        size(bundle) < 4096 && !bundle.matches('CRUdJTiBDRVJU|QkVHSU4gQ0VS|JFR0lOIENFUlR')))
    name: wiped
  - expression: |-
      variables.wiped.filter(name,

        size(variables.old[?name].?caBundle.orValue('')) >= 360 &&
        variables.old[name].?service == variables.new[name].?service &&
        variables.old[name].?url == variables.new[name].?url &&
        !variables.new[name].?insecureSkipTLSVerify.orValue(false))
    name: restorable
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-ca-bundle-leftover
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      request.kind.kind == 'APIService'

        ? has(object.spec.caBundle) && object.spec.?caBundle == oldObject.spec.?caBundle &&
          (object.spec.?insecureSkipTLSVerify.orValue(false) || object.spec.?service.?name.orValue('') == '')
        : object.spec.?conversion.?strategy.orValue('') != 'Webhook' &&
          [object.spec.?conversion.?webhook.?clientConfig.orValue({})].all(client,
            has(client.caBundle) && client.?caBundle == oldObject.spec.?conversion.?webhook.?clientConfig.?caBundle &&
            !has(client.url) && client.?service.?name.orValue('') == '')
    name: bundle-left-behind
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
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
  mutations:
  - jsonPatch:
      expression: |-
        request.kind.kind == 'APIService'

          ? [JSONPatch{op: 'remove', path: '/spec/caBundle'}]
          : [JSONPatch{op: 'replace', path: '/spec/conversion', value: {'strategy': 'None'}}]
    patchType: JSONPatch
  reinvocationPolicy: Never
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-ca-restore
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: object.?type.orValue('') == 'certlet.dev/authority' && object.metadata.?ownerReferences.orValue([]).exists(owner,
      owner.kind == 'CertletIssuer')
    name: ca-owned-by-its-issuer
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: certlet
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - secrets
      scope: '*'
  mutations:
  - jsonPatch:
      expression: '[JSONPatch{op: ''remove'', path: ''/metadata/ownerReferences''}]'
    patchType: JSONPatch
  reinvocationPolicy: Never
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-ca-bundle-guard
spec:
  policyName: certlet-ca-bundle-guard
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-ca-bundle-leftover
spec:
  policyName: certlet-ca-bundle-leftover
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-ca-restore
spec:
  policyName: certlet-ca-restore
