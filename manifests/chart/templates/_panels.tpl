{{/* What all panels of one type share. Each takes the query and what differs. */}}

{{- define "misplaced.query" -}}
datasource: {type: prometheus, uid: "${datasource}"}
targets:
  - refId: A
    datasource: {type: prometheus, uid: "${datasource}"}
    expr: {{ toJson .expr }}
    instant: {{ not .range }}
    range: {{ not (not .range) }}
    format: {{ .format | default "time_series" }}
    {{- with .legend }}
    legendFormat: {{ print "{{" . "}}" | quote }}
    {{- end }}
{{- end }}

{{/* An instant query, so that a stale auditor shows "Unknown" and not its last value. */}}
{{- define "misplaced.stat" -}}
type: stat
{{ include "misplaced.query" . }}
options:
  reduceOptions: {calcs: [lastNotNull]}
  orientation: auto
  colorMode: {{ .colorMode | default "value" }}
  textMode: auto
  graphMode: none
  justifyMode: auto
  wideLayout: true
  showPercentChange: false
  percentChangeColorMode: standard
fieldConfig:
  overrides: []
  defaults:
    decimals: {{ .unit | empty | ternary 0 1 }}
    {{- with .unit }}
    unit: {{ . }}
    {{- end }}
    noValue: {{ .noValue | default "Unknown" }}
    color: {mode: thresholds}
    # Grafana gives a missing value the base colour, which therefore must not be green.
    thresholds:
      mode: absolute
      steps:
        - {value: null, color: {{ .baseColor | default "text" }}}
        - {value: 0, color: {{ .zeroColor | default "green" }}}
        - {value: 1, color: {{ .positiveColor }}}
    {{- with .valueMappings }}
    mappings: [{type: value, options: {{ toJson . }}}]
    {{- end }}
{{- end }}

{{- define "misplaced.trend" -}}
type: timeseries
{{ include "misplaced.query" (dict "expr" .expr "range" true "legend" (.legend | default "check")) }}
options:
  legend: {showLegend: true, displayMode: list, placement: bottom, calcs: []}
  tooltip: {mode: multi, sort: desc}
fieldConfig:
  overrides: []
  defaults:
    decimals: 0
    min: 0
    {{- if eq (.unit | default "") "percentunit" }}
    max: 1
    unit: percentunit
    {{- end }}
    color: {mode: palette-classic-by-name}
    custom: {drawStyle: line, lineInterpolation: stepAfter, fillOpacity: 15, showPoints: never, spanNulls: false, axisSoftMax: 5}
{{- end }}

{{/* Takes the labels in column order, and either a heading for the `value` or, to hide it, a label to `sortBy`. */}}
{{- define "misplaced.table" -}}
type: table
{{ include "misplaced.query" (dict "expr" .expr "format" "table") }}
transformations:
  - id: organize
    options:
      excludeByName: {Time: true, Value: {{ not .value }}}
      renameByName: {Value: {{ .value | default "" | quote }}, workload_kind: kind, fixed_by_new_node: fixed by new node}
      indexByName:
        {{- range $index, $column := append (splitList ", " .columns) "Value" }}
        {{ $column }}: {{ $index }}
        {{- end }}
options:
  frameIndex: 0
  showHeader: true
  cellHeight: sm
  sortBy:
    {{- if contains "severity" .columns }}
    - {displayName: severity, desc: true}
    {{- end }}
    - {displayName: {{ .value | default .sortBy }}, desc: {{ not (not .value) }}}
fieldConfig:
  overrides: []
  defaults:
    color: {mode: fixed, fixedColor: text}
    mappings:
      - type: value
        options:
          violation: {color: red}
          advisory: {color: yellow}
          Down: {color: red}
          Blocked: {color: orange}
          Interrupted: {color: orange}
          Degraded: {color: yellow}
    custom: {align: auto, cellOptions: {type: color-text}, inspect: false, filterable: true, minWidth: 80}
{{- end }}

{{/* A variable that lists one label's values. "All" is `.*`, which also matches a series without the label. */}}
{{- define "misplaced.variable" -}}
type: query
datasource: {type: prometheus, uid: "${datasource}"}
query: {{ printf "label_values(%s, %s)" .series .label | toJson }}
refresh: 2
sort: 1
multi: true
includeAll: true
allValue: .*
current: {text: All, value: $__all}
{{- end }}
