# k9s plugins for misplaced. Copy this file to $XDG_CONFIG_HOME/k9s/plugins/misplaced.yaml.
# k9s passes the names as arguments, so the shell never parses one.
plugins:
  misplaced-explain:
    shortCut: Shift-X
    description: Explain placement
    scopes: [pods, deployments, statefulsets, daemonsets]
    command: sh
    background: false
    args:
      - -c
      - 'misplaced "$@" 2>&1 | less'
      - sh
      - explain
      - --context=$CONTEXT
      - --namespace=$NAMESPACE
      - $RESOURCE_NAME/$NAME
  misplaced-what-if-restart:
    shortCut: Shift-W
    description: What if restarted
    scopes: [deployments, statefulsets, daemonsets]
    command: sh
    background: false
    args:
      - -c
      - 'misplaced "$@" 2>&1 | less'
      - sh
      - what-if
      - restart
      - --context=$CONTEXT
      - --namespace=$NAMESPACE
      - $RESOURCE_NAME/$NAME
  misplaced-what-if-drain:
    shortCut: Shift-W
    description: What if drained
    scopes: [nodes]
    command: sh
    background: false
    args:
      - -c
      - 'misplaced "$@" 2>&1 | less'
      - sh
      - what-if
      - drain
      - --context=$CONTEXT
      - node/$NAME
