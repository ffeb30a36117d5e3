{{/*
The Grafana dashboard, as YAML. Its queries are in _dashboard-queries.tpl, and test/dashboard runs each
of them. The grid is 24 columns wide. The key "y" has quotes because YAML would read it as true.
*/}}
{{- define "certlet.dashboard" -}}
{{- $ready := include "certlet.query.ready" . }}
{{- $overdue := include "certlet.query.overdue" . }}
{{- $rotating := include "certlet.query.rotating" . }}
{{- $stuck := include "certlet.query.stuck" . }}
{{- $targets := include "certlet.query.targetsInSync" . }}
{{- $workloads := include "certlet.query.workloadsInSync" . -}}
uid: certlet
title: certlet
tags: [certlet, tls]
schemaVersion: 39
time: {from: now-24h, to: now}
refresh: 1m
templating:
  list:
    - {name: datasource, label: Data source, type: datasource, query: prometheus}
    - name: namespace
      label: Namespace
      type: query
      datasource: &datasource {type: prometheus, uid: "${datasource}"}
      query: {{ include "certlet.query.namespaces" . | printf "query_result(%s)" | quote }}
      regex: /namespace="([^"]+)"/
      refresh: 2 # when the time range changes
      sort: 1 # by name
      multi: true
      includeAll: true
      allValue: .* # also matches cluster-scoped objects
      current: {text: All, value: $__all}

panels:
  - title: Leader
    description: The replica that does the work. Without a leader nothing is renewed, and the other panels are not current.
    gridPos: {x: 0, "y": 0, w: 6, h: 4}
    type: stat
    datasource: *datasource
    targets: [{refId: A, instant: true, expr: max by (pod) (certlet_standalone), legendFormat: "{{ `{{pod}}` }}"}]
    options: {textMode: value_and_name, colorMode: value, graphMode: none, reduceOptions: {calcs: [lastNotNull]}}
    fieldConfig:
      defaults:
        noValue: No leader
        color: {mode: thresholds}
        thresholds: {mode: absolute, steps: [{color: red, value: null}, {color: green, value: 0}]}
        mappings: [{type: value, options: {"0": {text: plugin}, "1": {text: standalone}}}]

  - title: Objects not Ready
    description: Certificates, issuers and imports.
    gridPos: {x: 6, "y": 0, w: 3, h: 4}
    targets: [{refId: A, instant: true, expr: {{ printf "%s == 0" $ready | include "certlet.query.count" | quote }}}]
    <<: &stat
      type: stat
      datasource: *datasource
      options: {colorMode: value, graphMode: none, reduceOptions: {calcs: [lastNotNull]}}
    fieldConfig: &faults
      defaults:
        color: {mode: thresholds}
        thresholds: {mode: absolute, steps: [{color: text, value: null}, {color: green, value: 0}, {color: red, value: 1}]}

  - title: Renewals overdue
    description: Certificates whose renewal time has passed. Beside cert-manager, this needs cert-manager's metrics.
    gridPos: {x: 9, "y": 0, w: 3, h: 4}
    targets: [{refId: A, instant: true, expr: {{ printf "sum(%s > bool 0)" $overdue | quote }}}]
    <<: *stat
    fieldConfig: *faults

  - title: Objects rotating
    description: Issuers, Certificates and imports that are moving to a new root.
    gridPos: {x: 12, "y": 0, w: 3, h: 4}
    targets: [{refId: A, instant: true, expr: {{ include "certlet.query.count" $rotating | quote }}}]
    <<: *stat
    fieldConfig: &activity
      defaults:
        color: {mode: thresholds}
        thresholds: {mode: absolute, steps: [{color: text, value: null}, {color: green, value: 0}, {color: blue, value: 1}]}

  - title: Rotations stuck
    description: Rotations that wait for something that has stopped making progress.
    gridPos: {x: 15, "y": 0, w: 3, h: 4}
    targets: [{refId: A, instant: true, expr: {{ include "certlet.query.count" $stuck | quote }}}]
    <<: *stat
    fieldConfig: *faults

  - title: Targets out of sync
    description: Injected targets and published ConfigMaps that lack their roots.
    gridPos: {x: 18, "y": 0, w: 3, h: 4}
    targets: [{refId: A, instant: true, expr: {{ printf "%s == 0" $targets | include "certlet.query.count" | quote }}}]
    <<: *stat
    fieldConfig: *faults

  - title: Workloads to restart
    description: Workloads that ask for restarts, and have a pod with old TLS material.
    gridPos: {x: 21, "y": 0, w: 3, h: 4}
    targets: [{refId: A, instant: true, expr: {{ printf "%s == 0" $workloads | include "certlet.query.count" | quote }}}]
    <<: *stat
    fieldConfig: *activity

  - {type: row, title: Expiry, collapsed: false, panels: [], gridPos: {x: 0, "y": 4, w: 24, h: 1}}

  - title: Certificates that expire first
    description: The first 100 Certificates and imports. A standalone certlet counts to the end of the whole chain.
    gridPos: {x: 0, "y": 5, w: 12, h: 14}
    targets: [{refId: A, instant: true, format: table, expr: {{ include "certlet.query.timeLeft" . | printf "bottomk(100, %s)" | quote }}}]
    <<: &expiries
      type: table
      datasource: *datasource
      options: {sortBy: [{displayName: time left, desc: false}]}
      transformations:
        - id: organize
          options:
            excludeByName: {Time: true}
            indexByName: &columns {kind: 0, namespace: 1, name: 2, issuer: 3, step: 4, Value: 5}
            renameByName: {Value: time left}
      fieldConfig:
        defaults: {custom: {filterable: true}}
        overrides:
          - matcher: {id: byName, options: time left}
            properties:
              - {id: unit, value: dtdurations}
              - {id: custom.cellOptions, value: {type: color-text}}
              - id: thresholds # one day and 14 days, as in the alerts
                value: {mode: absolute, steps: [{color: red, value: null}, {color: orange, value: 86400}, {color: green, value: 1209600}]}

  - title: CAs that expire first
    description: The CAs that the first 100 issuers sign with. certlet replaces its own roots before they expire.
    gridPos: {x: 12, "y": 5, w: 12, h: 7}
    targets:
      - refId: A
        instant: true
        format: table
        expr: bottomk(100, max by (kind, namespace, name) (certlet_ca_expiration_timestamp_seconds{namespace=~"$namespace"}) - time())
    <<: *expiries

  - title: Bundles that expire first
    description: The first 100 injected targets to be left with no valid root.
    gridPos: {x: 12, "y": 12, w: 12, h: 7}
    targets:
      - refId: A
        instant: true
        format: table
        expr: bottomk(100, max by (kind, namespace, name) (certlet_bundle_expiration_timestamp_seconds{namespace=~"$namespace"}) - time())
    <<: *expiries

  - {type: row, title: Readiness, collapsed: false, panels: [], gridPos: {x: 0, "y": 19, w: 24, h: 1}}

  - title: Not Ready
    description: Describe an object to see the reason in its Ready condition.
    gridPos: {x: 0, "y": 20, w: 8, h: 8}
    targets: [{refId: A, instant: true, format: table, expr: {{ printf "%s == 0" $ready | quote }}}]
    <<: &names
      type: table
      datasource: *datasource
      transformations: [{id: organize, options: {excludeByName: {Time: true, Value: true}, indexByName: *columns}}]
      fieldConfig: {defaults: {custom: {filterable: true}}}

  - title: Overdue
    description: Describe a Certificate to see the reason in its Issuing condition.
    gridPos: {x: 8, "y": 20, w: 8, h: 8}
    targets: [{refId: A, instant: true, format: table, expr: {{ printf "%s > 0" $overdue | quote }}}]
    <<: &durations
      type: table
      datasource: *datasource
      options: {sortBy: [{displayName: duration, desc: true}]}
      transformations: [{id: organize, options: {excludeByName: {Time: true}, indexByName: *columns, renameByName: {Value: duration}}}]
      fieldConfig:
        defaults: {custom: {filterable: true}}
        overrides: [{matcher: {id: byName, options: duration}, properties: [{id: unit, value: dtdurations}]}]

  - title: Not Ready, by kind
    gridPos: {x: 16, "y": 20, w: 8, h: 8}
    targets: [{refId: A, legendFormat: &kind "{{ `{{kind}}` }}", expr: {{ printf "sum by (kind) (1 - %s)" $ready | quote }}}]
    <<: &graph
      type: timeseries
      datasource: *datasource
      fieldConfig: {defaults: {min: 0, decimals: 0, custom: {lineInterpolation: stepAfter, fillOpacity: 20}}}

  - {type: row, title: Rotations, collapsed: false, panels: [], gridPos: {x: 0, "y": 28, w: 24, h: 1}}

  - title: Rotating
    description: The duration covers all steps so far.
    gridPos: {x: 0, "y": 29, w: 9, h: 8}
    targets: [{refId: A, instant: true, format: table, expr: {{ quote $rotating }}}]
    <<: *durations

  - title: Stuck
    description: The object's Rotating condition names the stragglers, and gives the step's deadline.
    gridPos: {x: 9, "y": 29, w: 7, h: 8}
    targets: [{refId: A, instant: true, format: table, expr: {{ quote $stuck }}}]
    <<: *names

  - title: Rotating, by step
    gridPos: {x: 16, "y": 29, w: 8, h: 8}
    targets: [{refId: A, legendFormat: "{{ `{{step}}` }}", expr: {{ printf "count by (step) (%s)" $rotating | quote }}}]
    <<: *graph

  - {type: row, title: Targets, collapsed: false, panels: [], gridPos: {x: 0, "y": 37, w: 24, h: 1}}

  - title: Out of sync
    description: A row with an issuer is a published ConfigMap, and that issuer's Events give the reason. Otherwise the target's own Events do.
    gridPos: {x: 0, "y": 38, w: 16, h: 8}
    targets: [{refId: A, instant: true, format: table, expr: {{ printf "%s == 0" $targets | quote }}}]
    <<: *names

  - title: Out of sync, by kind
    gridPos: {x: 16, "y": 38, w: 8, h: 8}
    targets: [{refId: A, legendFormat: *kind, expr: {{ printf "sum by (kind) (1 - %s)" $targets | quote }}}]
    <<: *graph

  - {type: row, title: Restarts, collapsed: false, panels: [], gridPos: {x: 0, "y": 46, w: 24, h: 1}}

  - title: To restart
    description: A workload is listed until its rollout ends. One that cannot roll has the Warning RestartStuck.
    gridPos: {x: 0, "y": 47, w: 8, h: 8}
    targets: [{refId: A, instant: true, format: table, expr: {{ printf "%s == 0" $workloads | quote }}}]
    <<: *names

  - title: Restarted
    description: The rollouts that certlet started in the time range.
    gridPos: {x: 8, "y": 47, w: 8, h: 8}
    type: table
    datasource: *datasource
    targets: [{refId: A, instant: true, format: table, expr: {{ include "certlet.query.restarts" . | printf "%s > 0" | quote }}}]
    options: {sortBy: [{displayName: rollouts, desc: true}]}
    transformations: [{id: organize, options: {excludeByName: {Time: true}, indexByName: *columns, renameByName: {Value: rollouts}}}]

  - title: To restart, by kind
    gridPos: {x: 16, "y": 47, w: 8, h: 8}
    targets: [{refId: A, legendFormat: *kind, expr: {{ printf "sum by (kind) (1 - %s)" $workloads | quote }}}]
    <<: *graph
{{- end }}
