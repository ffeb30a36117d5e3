# Keeps an injection target's caBundle when an update brings none, or a
# placeholder such as Cg==. It fails open: the injector repairs what it misses.
#
# A "client" is what holds a caBundle beside a service or url: a webhook's
# clientConfig, a CRD's conversion clientConfig, or an APIService's spec.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-ca-bundle-guard
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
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
    # Conditions cannot use variables, so this one binds its own with [x].all(name, ...).
    # asked[0] and asked[1] hold what the old and the new object ask an injector for.
    # They must agree, unless this update is the one that hands the field to certlet.
    - name: same-injection
      expression: >-
        [[oldObject, object].map(o, o.metadata.?annotations.orValue({}).transformMap(key, value,
          key == 'certlet.dev/inject' ? value == 'true' || value.startsWith('CertletClusterIssuer/') :
          key == 'cert-manager.io/inject-apiserver-ca' ? value == 'true' :
          key in ['certlet.dev/serving-secret', 'cert-manager.io/inject-ca-from', 'cert-manager.io/inject-ca-from-secret'] && value != '',
          value))
        ].all(asked, size(asked[0]) > 0 ? asked[0] == asked[1] : asked[1].exists(key, key.startsWith('certlet.dev/')))
    # Leaves alone an update with nothing to restore, the injector's above all.
    - name: placeholder
      expression: >-
        (has(object.webhooks) ? object.webhooks.map(w, w.clientConfig) :
          has(object.spec) ? [object.spec.?conversion.?webhook.?clientConfig.orValue(object.spec)] : [])
        .map(client, has(client.service) || has(client.url), client.?caBundle.orValue(''))
        .exists(bundle, size(bundle) < 360 ||
          size(bundle) < 4096 && !bundle.matches('CRUdJTiBDRVJU|QkVHSU4gQ0VS|JFR0lOIENFUlR'))
  variables:
    # Clients are keyed by their webhook's name, or by '' where there is only one.
    - name: old
      expression: >-
        has(oldObject.webhooks) ? oldObject.webhooks.transformMapEntry(i, w, {w.name: w.clientConfig}) :
        has(oldObject.spec) ? {'': oldObject.spec.?conversion.?webhook.?clientConfig.orValue(oldObject.spec)} : {}
    - name: new
      expression: >-
        has(object.webhooks) ? object.webhooks.transformMapEntry(i, w, {w.name: w.clientConfig}) :
        {'': object.spec.?conversion.?webhook.?clientConfig.orValue(object.spec)}
    - name: paths
      expression: >-
        has(object.webhooks) ? object.webhooks.transformMapEntry(i, w, {w.name: '/webhooks/' + string(i) + '/clientConfig'}) :
        {'': has(object.spec.conversion) ? '/spec/conversion/webhook/clientConfig' : '/spec'}
    # A caBundle is base64 here. No certificate is shorter than 360 characters, and
    # the pattern is "BEGIN CERT" at each of base64's three offsets. Long values
    # are taken to be real: matching them could exceed the cost limit.
    - name: wiped
      expression: >-
        variables.new.filter(name, [variables.new[name].?caBundle.orValue('')].all(bundle, size(bundle) < 360 ||
          size(bundle) < 4096 && !bundle.matches('CRUdJTiBDRVJU|QkVHSU4gQ0VS|JFR0lOIENFUlR')))
    - name: restorable
      expression: >-
        variables.wiped.filter(name,
          size(variables.old[?name].?caBundle.orValue('')) >= 360 &&
          variables.old[name].?service == variables.new[name].?service &&
          variables.old[name].?url == variables.new[name].?url &&
          !variables.new[name].?insecureSkipTLSVerify.orValue(false))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.restorable.map(name,
            JSONPatch{op: 'add', path: variables.paths[name] + '/caBundle', value: variables.old[name].caBundle})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-ca-bundle-guard
spec:
  policyName: certlet-ca-bundle-guard
