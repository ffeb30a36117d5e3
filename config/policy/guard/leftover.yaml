# An injector owns the caBundle field, so a server-side apply cannot remove it. A
# release that drops a CRD's conversion webhook, or turns off an APIService's
# verification, would be refused for the bundle that stays behind. This removes it.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: certlet-ca-bundle-leftover
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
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
    # It holds only for an update that the API server would refuse as it is. The
    # annotations do not matter: an earlier release may have dropped them.
    - name: bundle-left-behind
      expression: >-
        request.kind.kind == 'APIService'
          ? has(object.spec.caBundle) && object.spec.?caBundle == oldObject.spec.?caBundle &&
            (object.spec.?insecureSkipTLSVerify.orValue(false) || object.spec.?service.?name.orValue('') == '')
          : object.spec.?conversion.?strategy.orValue('') != 'Webhook' &&
            [object.spec.?conversion.?webhook.?clientConfig.orValue({})].all(client,
              has(client.caBundle) && client.?caBundle == oldObject.spec.?conversion.?webhook.?clientConfig.?caBundle &&
              !has(client.url) && client.?service.?name.orValue('') == '')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          request.kind.kind == 'APIService'
            ? [JSONPatch{op: 'remove', path: '/spec/caBundle'}]
            : [JSONPatch{op: 'replace', path: '/spec/conversion', value: {'strategy': 'None'}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: certlet-ca-bundle-leftover
spec:
  policyName: certlet-ca-bundle-leftover
