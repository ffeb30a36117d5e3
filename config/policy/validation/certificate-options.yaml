# The fields that few Certificates have. They are a policy of their own because
# the API server evaluates every rule and message of a policy that matches.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-certificate-options
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [certificates]
        scope: '*'
  matchConditions:
    - name: new-spec
      expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp) && oldObject.?spec != object.?spec
    - name: has-options
      expression: >-
        has(object.spec) && dyn(object.spec).exists(field, field in [
          'literalSubject', 'ipAddresses', 'emailAddresses', 'otherNames', 'nameConstraints',
          'signatureAlgorithm', 'renewBeforePercentage', 'renewal', 'revisionHistoryLimit',
          'secretTemplate', 'keystores', 'additionalOutputFormats'])
  variables:
    - name: spec
      expression: dyn(object.spec)
    - name: attributes
      # literalSubject, cut at each separator that is not escaped.
      expression: >-
        variables.spec.?literalSubject.orValue('').findAll(r'(?s)([^,+;\\]|\\.)+').map(a, a.trim() != '', a.trim())
    - name: badAttributes
      expression: >-
        variables.attributes.filter(a, !a.matches('^(CN|O|OU|C|ST|L|STREET|DC|UID|SERIALNUMBER|[-0-9.]+) *='))
    - name: literalCommonName
      expression: >-
        variables.attributes.filter(a, a.matches('^(CN|2[.]5[.]4[.]3) *='))
          .map(a, a.substring(a.indexOf('=') + 1).trim())[?0].orValue('')
    - name: badIPs
      # isIP() needs Kubernetes 1.31. So: groups of hex digits and at most one '::',
      # ending in an optional IPv4 address, which counts as two groups.
      expression: >-
        variables.spec.?ipAddresses.orValue([]).filter(ip, !(
          (!ip.contains('.') || ip.matches('(^|:)((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])[.]){3}(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])$')) &&
          ip.matches('(?i)^(([0-9a-f]{1,4}(:[0-9a-f]{1,4})*)?::)?(([0-9a-f]{1,4}:)*([0-9a-f]{1,4}|([0-9]+[.]){3}[0-9]+))?$') &&
          (ip.contains('::') ? size(ip.findAll('[^:]+')) < (ip.contains('.') ? 7 : 8) :
            size(ip.findAll('[^:]+')) in (ip.contains('.') ? [1, 7] : [8]))))
    - name: badEmails
      expression: >-
        variables.spec.?emailAddresses.orValue([]).filter(e, !e.matches(r'^[^\s<>()@,;:"]+@[^\s<>()@,;"]+$'))
    - name: badOIDs
      expression: >-
        variables.spec.?otherNames.orValue([]).map(n, n.?oid.orValue(''))
          .filter(oid, !oid.matches('^[-+]?[0-9]+([.][-+]?[0-9]+)*$'))
    - name: algorithm
      expression: variables.spec.?privateKey.?algorithm.orValue('RSA')
    - name: signatures
      expression: >-
        {'RSA': ['SHA256WithRSA', 'SHA384WithRSA', 'SHA512WithRSA'],
         'ECDSA': ['ECDSAWithSHA256', 'ECDSAWithSHA384', 'ECDSAWithSHA512'],
         'Ed25519': ['PureEd25519']}[?variables.algorithm].orValue([])
    - name: windows
      expression: variables.spec.?renewal.?windows.orValue([])
    - name: badCrons
      expression: >-
        variables.windows.map(w, w.cron).filter(c, !c.matches(r'^((CRON_)?TZ=|\s*@|\s*\S+(\s+\S+){4}\s*$)'))
    - name: labels
      expression: variables.spec.?secretTemplate.?labels.orValue({})
    - name: annotationKeys
      expression: variables.spec.?secretTemplate.?annotations.orValue({}).map(k, k)
    - name: badKeys
      expression: >-
        (variables.labels.map(k, k) + variables.annotationKeys.map(k, k.lowerAscii())).filter(k, k.indexOf('/') > 253 ||
          !k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(?i)[a-z0-9]([-a-z0-9_.]{0,61}[a-z0-9])?$'))
    - name: badLabelValues
      expression: >-
        variables.labels.map(k, variables.labels[k]).filter(v, !v.matches('(?i)^([a-z0-9]([-a-z0-9_.]{0,61}[a-z0-9])?)?$'))
    - name: reservedKeys
      expression: >-
        variables.annotationKeys.filter(k, k.startsWith('cert-manager.io/') && k != 'cert-manager.io/allow-direct-injection')
    - name: keystores
      expression: variables.spec.?keystores.orValue({})
    - name: badKeystores
      expression: >-
        ['jks', 'pkcs12'].filter(k, k in variables.keystores && (
          has(variables.keystores[k].password) == (variables.keystores[k].?passwordSecretRef.?name.orValue('') != '') ||
          variables.keystores[k].?password == optional.of('')))
    - name: formats
      expression: variables.spec.?additionalOutputFormats.orValue([]).map(f, f.type)
  validations:
    # Subject and names
    - expression: >-
        variables.spec.?literalSubject.orValue('') == '' || variables.spec.?commonName.orValue('') == '' &&
        variables.spec.?subject.orValue({}).all(f, size(variables.spec.subject[f]) == 0)
      message: "spec.literalSubject: found commonName or subject beside it, want the whole subject in one place"
    - expression: size(variables.badAttributes) == 0
      messageExpression: >-
        'spec.literalSubject: found ' + strings.quote(variables.badAttributes[?0].orValue('')) +
        ', want NAME=value, where NAME is CN, O, OU, C, ST, L, STREET, DC, UID, SERIALNUMBER or an object identifier'
    - expression: >-
        variables.spec.?literalSubject.orValue('') == '' || variables.literalCommonName != '' ||
        ['dnsNames', 'ipAddresses', 'uris', 'emailAddresses', 'otherNames'].exists(f, size(variables.spec[?f].orValue([])) > 0)
      message: "spec.literalSubject: found no CN, want one, or at least one of dnsNames, ipAddresses, uris, emailAddresses and otherNames"
    # An escaped or hex-encoded value is shorter than it looks.
    - expression: size(bytes(variables.literalCommonName)) <= 64 || variables.literalCommonName.matches(r'^#|\\')
      message: "spec.literalSubject: found a longer CN, want at most 64 bytes"
    - expression: size(variables.badIPs) == 0
      messageExpression: >-
        'spec.ipAddresses: found ' + strings.quote(variables.badIPs[?0].orValue('')) +
        ', want an IPv4 or IPv6 address, with no zone, port or prefix length'
    - expression: size(variables.badEmails) == 0
      messageExpression: >-
        'spec.emailAddresses: found ' + strings.quote(variables.badEmails[?0].orValue('')) +
        ', want a bare address, such as ops@example.com'
    - expression: size(variables.badOIDs) == 0
      messageExpression: >-
        'spec.otherNames: found the oid ' + strings.quote(variables.badOIDs[?0].orValue('')) +
        ', want an object identifier, such as 1.3.6.1.4.1.311.20.2.3'
    - expression: variables.spec.?otherNames.orValue([]).all(n, n.?utf8Value.orValue('') != '')
      message: "spec.otherNames: found an entry with no utf8Value, want text in each"
    - expression: "!has(variables.spec.nameConstraints) || variables.spec.?isCA.orValue(false)"
      message: "spec.nameConstraints: found constraints on a certificate that is no CA, want isCA: true"
    - expression: >-
        !has(variables.spec.nameConstraints) ||
        has(variables.spec.nameConstraints.permitted) || has(variables.spec.nameConstraints.excluded)
      message: "spec.nameConstraints: found no constraint, want permitted or excluded"

    # Key and lifetime
    - expression: >-
        !has(variables.spec.signatureAlgorithm) || size(variables.signatures) == 0 ||
        variables.spec.signatureAlgorithm in variables.signatures
      messageExpression: >-
        'spec.signatureAlgorithm: found ' + variables.spec.?signatureAlgorithm.orValue('') +
        ', want ' + variables.signatures.join(' or ') + ' for an ' + variables.algorithm + ' key'
    - expression: "!has(variables.spec.renewBefore) || !has(variables.spec.renewBeforePercentage)"
      message: "spec: found both renewBefore and renewBeforePercentage, want one of them"
    # As in cert-manager, the percentage is judged only beside a duration.
    - expression: >-
        !has(variables.spec.duration) || !has(variables.spec.renewBeforePercentage) || variables.spec.renewBeforePercentage > 0 &&
        double(duration(variables.spec.duration).getSeconds()) * double(100 - variables.spec.renewBeforePercentage) / 100.0 >= 300.0
      messageExpression: >-
        'spec.renewBeforePercentage: found ' + string(variables.spec.?renewBeforePercentage.orValue(0)) +
        ', want 1 to 99, and a share of the duration that leaves at least 5m between renewals'
    - expression: "!has(variables.spec.renewal) || has(variables.spec.renewal.policy)"
      message: "spec.renewal.policy: found nothing, want RenewBefore or Disabled"
    - expression: size(variables.windows) == 0 || variables.spec.renewal.?policy != optional.of('Disabled')
      message: "spec.renewal.windows: found windows, want none while the policy is Disabled"
    - expression: size(variables.badCrons) == 0
      messageExpression: >-
        'spec.renewal.windows: found the cron ' + strings.quote(variables.badCrons[?0].orValue('')) +
        ', want five fields, such as "0 2 * * 1-5"'
    - expression: variables.spec.?revisionHistoryLimit.orValue(1) >= 1
      messageExpression: >-
        'spec.revisionHistoryLimit: found ' + string(variables.spec.?revisionHistoryLimit.orValue(1)) + ', want at least 1'

    # The Secret
    - expression: size(variables.badKeys) == 0
      messageExpression: >-
        'spec.secretTemplate: found the key ' + strings.quote(variables.badKeys[?0].orValue('')) +
        ", want a key such as example.com/name, with at most 63 letters, digits, '-', '_' and '.' in the name"
    - expression: size(variables.badLabelValues) == 0
      messageExpression: >-
        'spec.secretTemplate.labels: found the value ' + strings.quote(variables.badLabelValues[?0].orValue('')) +
        ", want at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
    - expression: size(variables.reservedKeys) == 0
      messageExpression: >-
        'spec.secretTemplate.annotations: found the key ' + strings.quote(variables.reservedKeys[?0].orValue('')) +
        ', want no cert-manager.io/ key other than cert-manager.io/allow-direct-injection'
    - expression: >-
        variables.annotationKeys.map(k, size(k) + size(bytes(variables.spec.secretTemplate.annotations[k]))).sum() <= 262144
      message: "spec.secretTemplate.annotations: found more than a Secret can hold, want at most 262144 bytes"
    - expression: size(variables.badKeystores) == 0
      messageExpression: >-
        'spec.keystores.' + variables.badKeystores[?0].orValue('') +
        ': found no password, an empty one or two, want either password or passwordSecretRef'
    - expression: variables.formats.all(f, variables.formats.indexOf(f) == variables.formats.lastIndexOf(f))
      message: "spec.additionalOutputFormats: found a type twice, want each type once"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-certificate-options
spec:
  policyName: certlet-certificate-options
  validationActions: [Deny]
