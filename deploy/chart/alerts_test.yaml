# For `promtool test rules`. Time starts at 0, and a day is 86400.
rule_files: [certlet/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: the leader goes
    interval: 5m
    input_series:
      - {series: 'certlet_standalone{pod="a"}', values: 0x6 stale}
    promql_expr_test:
      - {eval_time: 45m, expr: &firing 'count by (alertname, name) (ALERTS{alertstate="firing"})', exp_samples: []}
      - eval_time: 50m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CertletDown"}', value: 1}

  - name: readiness, over a change of leader
    interval: 5m
    input_series:
      - {series: certlet_standalone, values: 1x13}
      - {series: 'certmanager_certificate_ready_status{job="certlet", pod="a", name="bad", condition="True"}', values: 0x10 stale}
      - {series: 'certmanager_certificate_ready_status{job="certlet", pod="b", name="bad", condition="True"}', values: _x11 0x2}
      - {series: 'certmanager_certificate_ready_status{job="certlet", name="good", condition="True"}', values: 1x13}
      - {series: 'certmanager_certificate_ready_status{job="certlet", name="good", condition="False"}', values: 0x13}
      - {series: 'certmanager_certificate_ready_status{job="cert-manager", name="not-ours", condition="True"}', values: 0x13}
      - {series: 'certlet_issuer_ready{name="bad"}', values: 0x13}
      - {series: 'certlet_issuer_ready{name="good"}', values: 1x13}
      - {series: 'certlet_target_in_sync{name="bad"}', values: 0x13}
      - {series: 'certlet_target_in_sync{name="repaired"}', values: 1x10 0 1 1}
      - {series: 'certlet_issuer_ca_expiring{name="bad"}', values: 1x13}
      - {series: 'certlet_issuer_ca_expiring{name="renewed"}', values: 1x2 0x10}
      - {series: 'certlet_issuer_ca_unusable{name="bad"}', values: 1x13}
      - {series: 'certlet_issuer_ca_unusable{name="good"}', values: 0x13}
      - {series: 'certlet_import_ready{name="bad"}', values: 0x13}
      - {series: 'certlet_import_ready{name="good"}', values: 1x13}
    promql_expr_test:
      - eval_time: 1h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CertletCertificateNotReady", name="bad"}', value: 1}
          - {labels: '{alertname="CertletIssuerNotReady", name="bad"}', value: 1}
          - {labels: '{alertname="CertletSuppliedCAExpiring", name="bad"}', value: 1}
          - {labels: '{alertname="CertletSuppliedCAUnusable", name="bad"}', value: 1}
          - {labels: '{alertname="CertletTargetOutOfSync", name="bad"}', value: 1}
          - {labels: '{alertname="CertletImportNotReady", name="bad"}', value: 1}

  - name: expiry
    interval: 5m
    input_series:
      - {series: certlet_standalone, values: 1x24}
      - {series: 'certmanager_certificate_renewal_timestamp_seconds{job="certlet", name="late"}', values: 60x24}
      - {series: 'certmanager_certificate_expiration_timestamp_seconds{job="certlet", name="late"}', values: 900000x24}
      - {series: 'certmanager_certificate_renewal_timestamp_seconds{job="certlet", name="ending"}', values: 60x24}
      - {series: 'certmanager_certificate_expiration_timestamp_seconds{job="certlet", name="ending"}', values: 50000x24}
      - {series: 'certmanager_certificate_renewal_timestamp_seconds{job="certlet", name="short-lived"}', values: 30000x24}
      - {series: 'certmanager_certificate_expiration_timestamp_seconds{job="certlet", name="short-lived"}', values: 50000x24}
      - {series: 'certmanager_certificate_renewal_timestamp_seconds{job="certlet", name="never-issued"}', values: 0x24}
      - {series: 'certmanager_certificate_expiration_timestamp_seconds{job="certlet", name="never-issued"}', values: 0x24}
      - {series: 'certlet_ca_expiration_timestamp_seconds{kind="ClusterIssuer", name="ending"}', values: 900000x24}
      - {series: 'certlet_ca_expiration_timestamp_seconds{kind="Issuer", name="good"}', values: 9000000x24}
      - {series: 'certlet_ca_expiration_timestamp_seconds{kind="CertletIssuer", name="short-lived"}', values: 900000x24}
      - {series: 'certlet_import_expiration_timestamp_seconds{name="ending"}', values: 900000x24}
      - {series: 'certlet_import_expiration_timestamp_seconds{name="good"}', values: 9000000x24}
      - {series: 'certlet_bundle_expiration_timestamp_seconds{name="expired"}', values: 60x24}
    promql_expr_test:
      - eval_time: 2h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CertletRenewalOverdue", name="late"}', value: 1}
          - {labels: '{alertname="CertletRenewalOverdue", name="ending"}', value: 1}
          - {labels: '{alertname="CertletCertificateExpiring", name="ending"}', value: 1}
          - {labels: '{alertname="CertletCAExpiring", name="ending"}', value: 1}
          - {labels: '{alertname="CertletImportExpiring", name="ending"}', value: 1}
          - {labels: '{alertname="CertletBundleExpiring", name="expired"}', value: 1}

  - name: chains, after two days
    interval: 5m
    input_series:
      - {series: certlet_standalone, values: 1x576}
      - {series: 'certlet_certificate_chain_expiration_timestamp_seconds{name="ca-ending"}', values: 200000x576}
      - {series: 'certmanager_certificate_expiration_timestamp_seconds{job="certlet", name="ca-ending"}', values: 9000000x576}
      - {series: 'certlet_certificate_chain_expiration_timestamp_seconds{name="ca-short-lived"}', values: 40000+300x576}
      - {series: 'certmanager_certificate_expiration_timestamp_seconds{job="certlet", name="ca-short-lived"}', values: 9000000x576}
      - {series: 'certlet_certificate_chain_expiration_timestamp_seconds{name="leaf-ends-first"}', values: 200000x576}
      - {series: 'certmanager_certificate_expiration_timestamp_seconds{job="certlet", name="leaf-ends-first"}', values: 200000x576}
    promql_expr_test:
      - eval_time: 48h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CertletChainExpiring", name="ca-ending"}', value: 1}

  - name: bundles, after eight days
    interval: 5m
    input_series:
      - {series: certlet_standalone, values: 1x2304}
      - {series: 'certlet_bundle_expiration_timestamp_seconds{name="ending"}', values: 864000x2304}
      - {series: 'certlet_bundle_expiration_timestamp_seconds{name="short-lived"}', values: 86400+300x2304}
      - {series: 'certlet_bundle_expiration_timestamp_seconds{name="good"}', values: 9000000x2304}
    promql_expr_test:
      - eval_time: 8d
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CertletBundleExpiring", name="ending"}', value: 1}
