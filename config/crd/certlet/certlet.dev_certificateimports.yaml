---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: certificateimports.certlet.dev
spec:
  group: certlet.dev
  names:
    categories:
    - certlet
    kind: CertificateImport
    listKind: CertificateImportList
    plural: certificateimports
    singular: certificateimport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.secretName
      name: Secret
      type: string
    - jsonPath: .status.notAfter
      name: Expires
      type: string
    - jsonPath: .status.arn
      name: ARN
      priority: 1
      type: string
    - jsonPath: .status.serial
      name: Serial
      priority: 1
      type: string
    - jsonPath: .status.lastSyncTime
      name: Last sync
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: CertificateImport is a read-only mirror, in a TLS Secret, of
          a certificate whose life is managed elsewhere.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: CertificateImportSpec says which certificate to mirror, and
              into which Secret.
            properties:
              acm:
                description: ACM names a certificate in AWS Certificate Manager.
                properties:
                  arn:
                    description: ARN is the certificate's Amazon Resource Name.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form arn:aws:acm:REGION:ACCOUNT:certificate/ID
                      rule: self.matches('^arn:aws(-[a-z]+)*:acm:([a-z]{2}|eusc)(-[a-z]+){1,2}-[0-9]{1,2}:[0-9]{12}:certificate/[-0-9A-Za-z]+$')
                  credentialsSecretRef:
                    description: |-
                      CredentialsSecretRef names a Secret in this namespace with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and,
                      optionally, AWS_SESSION_TOKEN. Without it the controller uses its own identity, which serves only the namespaces
                      in --ambient-credentials-namespaces.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Secret''s name: lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    required:
                    - name
                    type: object
                  domainName:
                    description: DomainName selects the one issued, exportable certificate
                      in Region that lists exactly this name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be a domain name as the certificate lists it,
                        such as shop.example.com or *.example.com
                      rule: self.matches('^([*][.])?[-_0-9A-Za-z]+([.][-_0-9A-Za-z]+)*$')
                  region:
                    description: Region is where to look for DomainName.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be an AWS region, such as eu-west-1
                      rule: self.matches('^([a-z]{2}|eusc)(-[a-z]+){1,2}-[0-9]{1,2}$')
                  roleARN:
                    description: RoleARN is an IAM role to assume first, with the
                      external ID "certlet:NAMESPACE".
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form arn:aws:iam::ACCOUNT:role/NAME
                      rule: self.matches('^arn:aws(-[a-z]+)*:iam::[0-9]{12}:role/[!-~]+$')
                type: object
                x-kubernetes-validations:
                - message: set either arn, or domainName and region
                  rule: has(self.arn) != has(self.domainName)
                - message: domainName and region go together; an ARN names its own
                    region
                  rule: has(self.domainName) == has(self.region)
              refreshInterval:
                description: RefreshInterval is how often the source is asked whether
                  the certificate has changed. The default is 1h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, such as 30m or 24h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s')
              secretName:
                description: SecretName is the Secret, in this namespace, that receives
                  tls.crt, tls.key and, if the chain has a root, ca.crt.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be a Secret''s name: lower-case letters, digits,
                    ''-'' and ''.'''
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
            required:
            - acm
            - secretName
            type: object
            x-kubernetes-validations:
            - message: secretName must differ from acm.credentialsSecretRef.name
              rule: '!has(self.acm.credentialsSecretRef) || self.acm.credentialsSecretRef.name
                != self.secretName'
          status:
            default:
              observedGeneration: -1
            description: CertificateImportStatus describes the certificate that the
              Secret holds, even while its source fails.
            properties:
              arn:
                description: ARN is where the certificate came from.
                type: string
              conditions:
                description: |-
                  Conditions holds Ready, which is True if the latest poll that was not throttled found the Secret equal to
                  the source, Rotating while a new root is on its way to the Secret's readers, and DeadlineMissed if the
                  latest root was put to use before all of them had it.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastSyncTime:
                description: |-
                  LastSyncTime is when the Secret last came into line with the source: it was written, or was found equal after a
                  failure. A poll that finds nothing new writes nothing, so it does not move this time.
                format: date-time
                type: string
              notAfter:
                description: NotAfter is when the certificate expires.
                format: date-time
                type: string
              observedGeneration:
                description: |-
                  ObservedGeneration is the generation that this status describes. It is -1 until certlet has reported on the
                  import, since Helm and Flux take an object without the field for ready.
                format: int64
                type: integer
              serial:
                description: Serial is the certificate's serial number, in hexadecimal
                  with colons as ACM shows it.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
