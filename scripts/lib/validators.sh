# shellcheck shell=bash
# Installs what checks the Dockerfile, the dashboard and JavaScript, which conda-forge does not have.
# Source it after tools.sh.

# Puts tally, tsc and oxlint on PATH, and Grafana's schema in GRAFANA_SCHEMA_DIR.
# shellcheck disable=SC2154 # tools.sh sets $tools
ensure_validators() {
    local tally=0.45.0 typescript=7.1.2 oxlint=1.101.0 schema=13.2.3
    local python=$tools/tally-$tally node=$tools/typescript-$typescript-oxlint-$oxlint-grafana-schema-$schema
    if [[ ! -e $python/.complete ]]; then
        ensure_programs python3
        python3 -m pip install --quiet --disable-pip-version-check --upgrade --only-binary :all: \
            --target "$python" "tally-cli==$tally"
        # The wheel's own launcher would need that directory on PYTHONPATH.
        chmod +x "$python"/tally_cli/bin/*/tally
        ln -sf "$python"/tally_cli/bin/*/tally "$python/bin/tally"
        touch "$python/.complete"
    fi
    ensure_programs node npm
    if [[ ! -e $node/.complete ]]; then
        npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$node" \
            "typescript@$typescript" "oxlint@$oxlint" "@grafana/schema@$schema"
        touch "$node/.complete"
    fi
    PATH=$python/bin:$node/node_modules/.bin:$PATH
    export GRAFANA_SCHEMA_DIR=$node/node_modules/@grafana/schema
}
