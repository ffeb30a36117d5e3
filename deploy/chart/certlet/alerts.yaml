# A plain Prometheus rule file, which the chart wraps in a PrometheusRule.
# Each alert has a runbook in docs/guides/runbooks.md. Metrics whose names certlet shares
# with cert-manager are selected by job. `max by` drops the pod from a series, so
# that a change of leader does not restart an alert.
groups:
  - name: certlet
    rules:
      - alert: CertletDown
        expr: absent(certlet_standalone)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No replica of certlet is working, so nothing is issued, renewed or injected.

      - alert: CertletCertificateNotReady
        expr: max by (namespace, name) (certmanager_certificate_ready_status{job="certlet", condition="True"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Certificate {{ $labels.namespace }}/{{ $labels.name }} is not Ready.

      - alert: CertletRenewalOverdue
        expr: 0 < max by (namespace, name) (certmanager_certificate_renewal_timestamp_seconds{job="certlet"}) < time()
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Certificate {{ $labels.namespace }}/{{ $labels.name }} was due for renewal an hour ago.

      - alert: CertletCertificateExpiring
        expr: >-
          max by (namespace, name) (certmanager_certificate_expiration_timestamp_seconds{job="certlet"}) < time() + 86400
          and 0 < max by (namespace, name) (certmanager_certificate_renewal_timestamp_seconds{job="certlet"}) < time()
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Certificate {{ $labels.namespace }}/{{ $labels.name }} is not being renewed and has less than a day left.

      # A chain under a short-lived CA is always near its end, but that end moves within a day.
      - alert: CertletChainExpiring
        expr: >-
          (max by (namespace, name) (certlet_certificate_chain_expiration_timestamp_seconds) < time()
          or max by (namespace, name) (certlet_certificate_chain_expiration_timestamp_seconds)
          == max by (namespace, name) (certlet_certificate_chain_expiration_timestamp_seconds offset 1d) < time() + 86400)
          < max by (namespace, name) (certmanager_certificate_expiration_timestamp_seconds{job="certlet"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A CA above Certificate {{ $labels.namespace }}/{{ $labels.name }} has less than a day left.

      - alert: CertletIssuerNotReady
        expr: max by (kind, namespace, name) (certlet_issuer_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} is not Ready."

      - alert: CertletSuppliedCAExpiring
        expr: max by (kind, namespace, name) (certlet_issuer_ca_expiring) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The supplied CA of {{ $labels.kind }} {{ $labels.name }} is in the last third of its life.

      - alert: CertletSuppliedCAUnusable
        expr: max by (kind, namespace, name) (certlet_issuer_ca_unusable) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} cannot use the CA in its spec."

      # certlet's issuers are left out: they rotate by themselves, or have the two alerts above.
      - alert: CertletCAExpiring
        expr: max by (kind, namespace, name) (certlet_ca_expiration_timestamp_seconds{kind=~"Issuer|ClusterIssuer"}) < time() + 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The CA of {{ $labels.kind }} {{ $labels.name }} has less than 14 days left.

      - alert: CertletTargetOutOfSync
        expr: max by (kind, namespace, name) (certlet_target_in_sync) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} does not hold the CA that it asks for."

      # A bundle of short-lived roots is always near its end, but it changes within a week.
      - alert: CertletBundleExpiring
        expr: >-
          max by (kind, namespace, name) (certlet_bundle_expiration_timestamp_seconds) < time()
          or max by (kind, namespace, name) (certlet_bundle_expiration_timestamp_seconds)
          == max by (kind, namespace, name) (certlet_bundle_expiration_timestamp_seconds offset 7d) < time() + 3 * 86400
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Every root that {{ $labels.kind }} {{ $labels.name }} trusts has less than 3 days left.

      - alert: CertletImportNotReady
        expr: max by (namespace, name) (certlet_import_ready) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: CertificateImport {{ $labels.namespace }}/{{ $labels.name }} is not Ready.

      - alert: CertletImportExpiring
        expr: max by (namespace, name) (certlet_import_expiration_timestamp_seconds) < time() + 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of CertificateImport {{ $labels.namespace }}/{{ $labels.name }} has less than 14 days left.
