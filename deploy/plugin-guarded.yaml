apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
    pod-security.kubernetes.io/enforce: restricted
  name: certlet
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certletclusterissuers.certlet.dev
spec:
  group: certlet.dev
  names:
    categories:
    - certlet
    kind: CertletClusterIssuer
    listKind: CertletClusterIssuerList
    plural: certletclusterissuers
    singular: certletclusterissuer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Rotating")].reason
      name: Rotating
      type: string
    - jsonPath: .status.roots[?(@.state=="Signing")].notAfter
      name: Root expires
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: CertletClusterIssuer is a self-rotating CA for every namespace.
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
            description: Spec may be null, as a server-side apply leaves it when its
              last field goes.
            nullable: true
            properties:
              allow:
                description: |-
                  Allow limits what is signed. Without it a CertletIssuer signs anything,
                  and a CertletClusterIssuer only non-CA certificates for the Service
                  names of the requester's namespace.
                properties:
                  dnsNames:
                    description: DNSNames are patterns in which * stands for one or
                      more whole labels.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be a DNS name in which a whole label may be
                          *, such as *.{namespace}.svc
                        rule: self.matches('^([*]|([A-Za-z0-9_-]|[{]namespace[}])+)([.]([*]|([A-Za-z0-9_-]|[{]namespace[}])+))*$')
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  emailAddresses:
                    description: |-
                      EmailAddresses are patterns in which * stands for one or more characters
                      other than @.
                    items:
                      maxLength: 320
                      type: string
                      x-kubernetes-validations:
                      - message: must contain @, such as *@example.com
                        rule: self.contains('@')
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  ipRanges:
                    description: IPRanges are in CIDR notation.
                    items:
                      format: cidr
                      maxLength: 49
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  isCA:
                    description: IsCA allows CA certificates, whose holders can sign
                      any name.
                    type: boolean
                  subject:
                    description: Subject lists what a subject may hold beside its
                      common name.
                    properties:
                      countries:
                        description: Countries are the values of C.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      localities:
                        description: Localities are the values of L.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      organizationalUnits:
                        description: OrganizationalUnits are the values of OU.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      organizations:
                        description: Organizations are the values of O.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      provinces:
                        description: Provinces are the values of ST.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  uris:
                    description: |-
                      URIs are patterns in which * stands for one or more characters. In the
                      host it does not reach into the path.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              ca:
                description: |-
                  CA names a CA to sign with, in place of roots of the issuer's own. To set,
                  change or remove it is a rotation.
                properties:
                  secretName:
                    description: |-
                      SecretName names the Secret with its key in tls.key, its certificate in tls.crt
                      and its root in ca.crt. That is in certlet's namespace for a CertletClusterIssuer,
                      and otherwise in the issuer's. certlet keeps a copy, and never writes the Secret.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - secretName
                type: object
              overlap:
                description: |-
                  Overlap is the time from publishing the next root to signing with it.
                  If unset it is 24h, or the controller's --trust-settle for a rotation
                  that was asked for. It shrinks when the old root is near its end.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: overlap must be a duration such as 24h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('0s')
              publish:
                description: |-
                  Publish keeps the roots in a ConfigMap in each selected namespace. Only a
                  CertletClusterIssuer can have it.
                properties:
                  configMap:
                    description: |-
                      ConfigMap is their name. The roots are in the key ca.crt. A ConfigMap of that
                      name that someone else has made is left alone.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    x-kubernetes-validations:
                    - message: kube-root-ca.crt and certlet-restart-* are taken; choose
                        another name
                      rule: self != 'kube-root-ca.crt' && !self.startsWith('certlet-restart-')
                  namespaceSelector:
                    description: |-
                      NamespaceSelector picks namespaces by their labels. If it is absent or empty,
                      all that certlet serves are picked.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  pkcs12:
                    description: PKCS12 adds the key truststore.p12, for Java. It
                      has no password.
                    type: boolean
                required:
                - configMap
                type: object
              root:
                description: |-
                  Root describes the root certificates. An edit starts a rotation. Beside CA
                  it only describes the key that `certlet ca request` makes.
                properties:
                  commonName:
                    description: CommonName defaults to one made from the issuer's
                      name.
                    maxLength: 64
                    type: string
                  duration:
                    description: Duration is a root's lifetime, 17520h if unset. It
                      rotates at half of it.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: duration must be between 1h and 876000h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1h') && duration(self) <= duration('876000h')
                  keyAlgorithm:
                    description: KeyAlgorithm is ECDSA (P-256, the default), RSA (3072
                      bits) or Ed25519.
                    enum:
                    - ECDSA
                    - RSA
                    - Ed25519
                    type: string
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: IssuerStatus shows an issuer's roots. It is rebuilt from
              the CA Secret.
            properties:
              ca:
                description: CA describes the supplied CA that signs now, if one does.
                properties:
                  chain:
                    description: Chain holds its certificate and those above it, as
                      PEM.
                    format: byte
                    type: string
                  notAfter:
                    description: NotAfter is when the first certificate of its chain
                      expires.
                    format: date-time
                    type: string
                  subject:
                    type: string
                required:
                - chain
                - notAfter
                - subject
                type: object
              caBundle:
                description: CABundle holds every trusted root as PEM, the signing
                  one first.
                format: byte
                type: string
              conditions:
                description: Conditions are Ready and, while they apply, Rotating,
                  DeadlineMissed, CAUsable and CAExpiring.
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
              observedGeneration:
                description: |-
                  ObservedGeneration is the generation that the status describes. It is -1
                  until the controller has seen the issuer.
                format: int64
                type: integer
              request:
                description: Request is that of `certlet ca request`, until its answer
                  signs.
                properties:
                  csr:
                    description: CSR asks for the certificate, as PEM.
                    format: byte
                    type: string
                  id:
                    description: ID is the value of the annotation certlet.dev/ca-request
                      that the key was made for.
                    type: string
                required:
                - csr
                - id
                type: object
              roots:
                description: Roots describes the roots of CABundle, in its order,
                  and then the orphaned ones.
                items:
                  description: RootStatus describes one root.
                  properties:
                    fingerprint:
                      description: Fingerprint is the SHA-256 of the certificate,
                        in lower-case hex.
                      type: string
                    notAfter:
                      format: date-time
                      type: string
                    state:
                      description: RootState is a root's place in a rotation.
                      enum:
                      - Next
                      - Signing
                      - Retiring
                      - Orphaned
                      type: string
                    supplied:
                      description: Supplied marks a root that came with a supplied
                        CA.
                      type: boolean
                  required:
                  - fingerprint
                  - notAfter
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              secretNamespace:
                description: SecretNamespace is where the Secret of spec.ca must be.
                  It is set beside CA and Request.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certletissuers.certlet.dev
spec:
  group: certlet.dev
  names:
    categories:
    - certlet
    kind: CertletIssuer
    listKind: CertletIssuerList
    plural: certletissuers
    singular: certletissuer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Rotating")].reason
      name: Rotating
      type: string
    - jsonPath: .status.roots[?(@.state=="Signing")].notAfter
      name: Root expires
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: CertletIssuer is a self-rotating CA for one namespace.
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
            description: Spec may be null, as a server-side apply leaves it when its
              last field goes.
            nullable: true
            properties:
              allow:
                description: |-
                  Allow limits what is signed. Without it a CertletIssuer signs anything,
                  and a CertletClusterIssuer only non-CA certificates for the Service
                  names of the requester's namespace.
                properties:
                  dnsNames:
                    description: DNSNames are patterns in which * stands for one or
                      more whole labels.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: must be a DNS name in which a whole label may be
                          *, such as *.{namespace}.svc
                        rule: self.matches('^([*]|([A-Za-z0-9_-]|[{]namespace[}])+)([.]([*]|([A-Za-z0-9_-]|[{]namespace[}])+))*$')
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  emailAddresses:
                    description: |-
                      EmailAddresses are patterns in which * stands for one or more characters
                      other than @.
                    items:
                      maxLength: 320
                      type: string
                      x-kubernetes-validations:
                      - message: must contain @, such as *@example.com
                        rule: self.contains('@')
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  ipRanges:
                    description: IPRanges are in CIDR notation.
                    items:
                      format: cidr
                      maxLength: 49
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  isCA:
                    description: IsCA allows CA certificates, whose holders can sign
                      any name.
                    type: boolean
                  subject:
                    description: Subject lists what a subject may hold beside its
                      common name.
                    properties:
                      countries:
                        description: Countries are the values of C.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      localities:
                        description: Localities are the values of L.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      organizationalUnits:
                        description: OrganizationalUnits are the values of OU.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      organizations:
                        description: Organizations are the values of O.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      provinces:
                        description: Provinces are the values of ST.
                        items:
                          maxLength: 128
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  uris:
                    description: |-
                      URIs are patterns in which * stands for one or more characters. In the
                      host it does not reach into the path.
                    items:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              ca:
                description: |-
                  CA names a CA to sign with, in place of roots of the issuer's own. To set,
                  change or remove it is a rotation.
                properties:
                  secretName:
                    description: |-
                      SecretName names the Secret with its key in tls.key, its certificate in tls.crt
                      and its root in ca.crt. That is in certlet's namespace for a CertletClusterIssuer,
                      and otherwise in the issuer's. certlet keeps a copy, and never writes the Secret.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - secretName
                type: object
              overlap:
                description: |-
                  Overlap is the time from publishing the next root to signing with it.
                  If unset it is 24h, or the controller's --trust-settle for a rotation
                  that was asked for. It shrinks when the old root is near its end.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: overlap must be a duration such as 24h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('0s')
              publish:
                description: |-
                  Publish keeps the roots in a ConfigMap in each selected namespace. Only a
                  CertletClusterIssuer can have it.
                properties:
                  configMap:
                    description: |-
                      ConfigMap is their name. The roots are in the key ca.crt. A ConfigMap of that
                      name that someone else has made is left alone.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    x-kubernetes-validations:
                    - message: kube-root-ca.crt and certlet-restart-* are taken; choose
                        another name
                      rule: self != 'kube-root-ca.crt' && !self.startsWith('certlet-restart-')
                  namespaceSelector:
                    description: |-
                      NamespaceSelector picks namespaces by their labels. If it is absent or empty,
                      all that certlet serves are picked.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  pkcs12:
                    description: PKCS12 adds the key truststore.p12, for Java. It
                      has no password.
                    type: boolean
                required:
                - configMap
                type: object
              root:
                description: |-
                  Root describes the root certificates. An edit starts a rotation. Beside CA
                  it only describes the key that `certlet ca request` makes.
                properties:
                  commonName:
                    description: CommonName defaults to one made from the issuer's
                      name.
                    maxLength: 64
                    type: string
                  duration:
                    description: Duration is a root's lifetime, 17520h if unset. It
                      rotates at half of it.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: duration must be between 1h and 876000h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1h') && duration(self) <= duration('876000h')
                  keyAlgorithm:
                    description: KeyAlgorithm is ECDSA (P-256, the default), RSA (3072
                      bits) or Ed25519.
                    enum:
                    - ECDSA
                    - RSA
                    - Ed25519
                    type: string
                type: object
            type: object
            x-kubernetes-validations:
            - fieldPath: .publish
              message: only a CertletClusterIssuer can publish; for one namespace,
                annotate a ConfigMap with certlet.dev/inject
              reason: FieldValueForbidden
              rule: '!has(self.publish)'
          status:
            default:
              observedGeneration: -1
            description: IssuerStatus shows an issuer's roots. It is rebuilt from
              the CA Secret.
            properties:
              ca:
                description: CA describes the supplied CA that signs now, if one does.
                properties:
                  chain:
                    description: Chain holds its certificate and those above it, as
                      PEM.
                    format: byte
                    type: string
                  notAfter:
                    description: NotAfter is when the first certificate of its chain
                      expires.
                    format: date-time
                    type: string
                  subject:
                    type: string
                required:
                - chain
                - notAfter
                - subject
                type: object
              caBundle:
                description: CABundle holds every trusted root as PEM, the signing
                  one first.
                format: byte
                type: string
              conditions:
                description: Conditions are Ready and, while they apply, Rotating,
                  DeadlineMissed, CAUsable and CAExpiring.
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
              observedGeneration:
                description: |-
                  ObservedGeneration is the generation that the status describes. It is -1
                  until the controller has seen the issuer.
                format: int64
                type: integer
              request:
                description: Request is that of `certlet ca request`, until its answer
                  signs.
                properties:
                  csr:
                    description: CSR asks for the certificate, as PEM.
                    format: byte
                    type: string
                  id:
                    description: ID is the value of the annotation certlet.dev/ca-request
                      that the key was made for.
                    type: string
                required:
                - csr
                - id
                type: object
              roots:
                description: Roots describes the roots of CABundle, in its order,
                  and then the orphaned ones.
                items:
                  description: RootStatus describes one root.
                  properties:
                    fingerprint:
                      description: Fingerprint is the SHA-256 of the certificate,
                        in lower-case hex.
                      type: string
                    notAfter:
                      format: date-time
                      type: string
                    state:
                      description: RootState is a root's place in a rotation.
                      enum:
                      - Next
                      - Signing
                      - Retiring
                      - Orphaned
                      type: string
                    supplied:
                      description: Supplied marks a root that came with a supplied
                        CA.
                      type: boolean
                  required:
                  - fingerprint
                  - notAfter
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              secretNamespace:
                description: SecretNamespace is where the Secret of spec.ca must be.
                  It is set beside CA and Request.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet
  namespace: certlet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-leader-election
  namespace: certlet
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - certlet
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-approver
rules:
- apiGroups:
  - cert-manager.io
  resourceNames:
  - certletissuers.certlet.dev/*
  - certletclusterissuers.certlet.dev/*
  resources:
  - signers
  verbs:
  - approve
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-cluster
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - certlet.dev
  resources:
  - certletclusterissuers
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - certlet.dev
  resources:
  - certletclusterissuers/status
  verbs:
  - update
  - patch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - cert-manager-controller
  - cert-manager-cainjector-leader-election
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
    rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"
  name: certlet-cluster-view
rules:
- apiGroups:
  - certlet.dev
  resources:
  - certletclusterissuers
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: certlet-edit
rules:
- apiGroups:
  - certlet.dev
  resources:
  - certletissuers
  - certificateimports
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-namespaced
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - certlet.dev
  resources:
  - certletissuers
  - certificateimports
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - certlet.dev
  resources:
  - certletissuers/status
  - certificateimports/status
  verbs:
  - update
  - patch
- apiGroups:
  - cert-manager.io
  resources:
  - certificates
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - cert-manager.io
  resources:
  - certificates/status
  verbs:
  - update
- apiGroups:
  - cert-manager.io
  resources:
  - certificaterequests
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - certificaterequests/status
  verbs:
  - update
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: certlet-view
rules:
- apiGroups:
  - certlet.dev
  resources:
  - certletissuers
  - certificateimports
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-leader-election
  namespace: certlet
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: certlet-leader-election
subjects:
- kind: ServiceAccount
  name: certlet
  namespace: certlet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-approver
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-approver
subjects:
- kind: ServiceAccount
  name: cert-manager
  namespace: cert-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-cluster
subjects:
- kind: ServiceAccount
  name: certlet
  namespace: certlet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-namespaced
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-namespaced
subjects:
- kind: ServiceAccount
  name: certlet
  namespace: certlet
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet
  namespace: certlet
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: certlet
  template:
    metadata:
      annotations:
        prometheus.io/port: "9402"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/name: certlet
    spec:
      containers:
      - args:
        - run
        - --mode=plugin
        image: certlet:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
        name: certlet
        ports:
        - containerPort: 9402
          name: metrics
        - containerPort: 9403
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 10m
            memory: 80Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: certlet
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-ca-bundle-guard
spec:
  policyName: certlet-ca-bundle-guard
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-ca-bundle-leftover
spec:
  policyName: certlet-ca-bundle-leftover
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-ca-restore
spec:
  policyName: certlet-ca-restore
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-account
spec:
  policyName: certlet-account
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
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
  labels:
    app.kubernetes.io/managed-by: certlet
    app.kubernetes.io/name: certlet
  name: certlet-targets
spec:
  policyName: certlet-targets
  validationActions:
  - Deny
