# certlet.dev/adopt has certlet overwrite a Secret, so whoever asks for that must be allowed to
# update the Secret. An update that asks for nothing new is not checked.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-adopt
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      # Unlike the other kinds, a Service takes annotations through its status too.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [services, services/status]
        scope: '*'
      - apiGroups: [certlet.dev]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [certificateimports]
        scope: '*'
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        scope: '*'
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [customresourcedefinitions]
        scope: '*'
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [apiservices]
        scope: '*'
  matchConditions:
    - name: adopts
      expression: object.metadata.?annotations[?'certlet.dev/adopt'].orValue('') == 'true'
  variables:
    # The new object, and then the old one if it had the annotation too. The next two follow this order.
    - name: adopters
      expression: >-
        [dyn(object), dyn(oldObject)].filter(o, o != null && o.metadata.?annotations[?'certlet.dev/adopt'].orValue('') == 'true')
    # OpenShift's spelling counts even while certlet ignores it, since a flag can turn it on.
    - name: secrets
      expression: >-
        variables.adopters.map(o, string(request.kind.kind == 'CertificateImport' ? o.spec.secretName :
        o.metadata.annotations[?'certlet.dev/serving-secret'].orValue(request.kind.kind != 'Service' ? '' :
        o.metadata.annotations[?'service.beta.openshift.io/serving-cert-secret-name'].orValue(''))))
    # For whom the Secret is asked, as [namespace, name]: the object itself, or the Services that a target calls.
    - name: holders
      expression: >-
        variables.adopters.map(o, ('namespace' in o.metadata ? [o.metadata] :
        (has(o.webhooks) ? o.webhooks.map(w, w.clientConfig) : has(o.spec) ? [o.spec.?conversion.?webhook.?clientConfig.orValue(o.spec)] : [])
        .map(client, has(client.service), client.service)).map(holder, [string(holder['namespace']), string(holder.name)]))
    - name: granted
      expression: "size(variables.adopters) == 2 && variables.secrets[1] == variables.secrets[0] ? variables.holders[1] : []"
    - name: namespaces
      expression: variables.holders[0].map(holder, !(holder in variables.granted), holder[0])
    # The cost limit lets one expression ask the authorizer twice. So a target that gains Services
    # in more than two namespaces at once takes the right across the cluster.
    - name: firstTwo
      expression: >-
        [variables.namespaces[0]] + [variables.namespaces.filter(other, other != variables.namespaces[0])].map(rest, size(rest) > 0, rest[0])
    - name: allowedInEach
      expression: >-
        variables.namespaces.all(name, name in variables.firstTwo) && variables.firstTwo.all(name,
        authorizer.group('').resource('secrets').namespace(name).name(variables.secrets[0]).check('update').allowed())
  validations:
    # In the order of cost. certlet's own patch of a caBundle ends at the second term.
    - expression: >-
        variables.secrets[0] == '' || variables.holders[0] == variables.granted ||
        authorizer.group('').resource('secrets').name(variables.secrets[0]).check('update').allowed() ||
        size(variables.namespaces) == 0 || variables.allowedInEach
      reason: Forbidden
      message: certlet.dev/adopt has the Secret overwritten, so it takes the verb update on that Secret
      messageExpression: >-
        'certlet.dev/adopt has the Secret ' + strings.quote(variables.secrets[0]) + ' overwritten, so ' +
        strings.quote(request.userInfo.username) + ' needs the verb update on it in ' +
        (variables.namespaces.all(name, name in variables.firstTwo) ? variables.firstTwo.map(name, strings.quote(name)).join(' and ') : 'all namespaces') +
        '. Remove the annotation, or have someone with that right make this change'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-adopt
spec:
  policyName: certlet-adopt
  validationActions: [Deny]
