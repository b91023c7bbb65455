# shellcheck shell=bash
# How long one step may take, from the eviction until the replacement is Ready.
timeout_seconds=${TIMEOUT_SECONDS:-600}
# How long a PodDisruptionBudget's status may take to count the previous replacement.
budget_timeout_seconds=${BUDGET_TIMEOUT_SECONDS:-30}
poll_seconds=${POLL_SECONDS:-2}

fail() {
    printf 'Stopped: %s\nRun misplaced plan again.\n' "$1" >&2
    exit 1
}

# list_pods NAMESPACE SELECTOR: prints owner uid, uid, name, node, Ready, phase and deletion time.
list_pods() {
    local fields='{.metadata.ownerReferences[?(@.controller==true)].uid},{.metadata.uid},'
    fields+='{.metadata.name},{.spec.nodeName},{.status.conditions[?(@.type=="Ready")].status},'
    fields+='{.status.phase},{.metadata.deletionTimestamp}'
    run_kubectl get pods --namespace="$1" --selector="$2" \
        --output=jsonpath="{range .items[*]}$fields{\"\\n\"}{end}" ||
        fail "cannot list the pods of $1"
}

# evict_pod NAMESPACE POD UID: the Eviction API refuses it if a budget would break, or the uid differs.
evict_pod() {
    local deadline=$((SECONDS + budget_timeout_seconds)) eviction message
    printf -v eviction '{"apiVersion": "policy/v1", "kind": "Eviction", %s, %s}' \
        "\"metadata\": {\"name\": \"$2\"}" "\"deleteOptions\": {\"preconditions\": {\"uid\": \"$3\"}}"
    until message=$(run_kubectl create --raw="/api/v1/namespaces/$1/pods/$2/eviction" \
        --filename=- <<<"$eviction" 2>&1); do
        if [[ $message != *TooManyRequests* ]] || ((SECONDS >= deadline)); then
            fail "cannot evict $1/$2: $message"
        fi
        sleep "$poll_seconds"
    done
}

# move_pod NAMESPACE POD UID SELECTOR READY_COUNT [NODE...]
# Evicts the pod if it still has UID and its owner has READY_COUNT Ready pods, all under SELECTOR.
# Returns once it is gone and its replacement is Ready on a NODE or, without a list, on another node.
move_pod() {
    local namespace=$1 pod=$2 pod_uid=$3 selector=$4 expected_ready_count=$5
    shift 5
    local before pods owner uid name node ready phase deleted
    local pod_owner='' old_node='' ready_count=0
    before=$(list_pods "$namespace" "$selector")
    while IFS=, read -r owner uid name node ready phase deleted; do
        if [[ $name == "$pod" && $uid == "$pod_uid" && -z $deleted ]]; then
            pod_owner=$owner old_node=$node
        fi
    done <<<"$before"
    [[ -n $pod_owner ]] || fail "$namespace/$pod is gone, or is not the pod that was planned for"
    while IFS=, read -r owner uid name node ready phase deleted; do
        if [[ $owner == "$pod_owner" && $ready == True && -z $deleted ]]; then
            ready_count=$((ready_count + 1))
        fi
    done <<<"$before"
    ((ready_count >= expected_ready_count)) ||
        fail "the owner of $namespace/$pod has $ready_count Ready pods, not $expected_ready_count"

    printf 'Evicting %s/%s from %s\n' "$namespace" "$pod" "$old_node"
    evict_pod "$namespace" "$pod" "$pod_uid"
    local deadline=$((SECONDS + timeout_seconds)) is_terminating new_pod new_node
    while true; do
        is_terminating=false new_pod='' new_node=''
        pods=$(list_pods "$namespace" "$selector")
        while IFS=, read -r owner uid name node ready phase deleted; do
            if [[ $uid == "$pod_uid" ]]; then
                [[ $phase == Failed || $phase == Succeeded ]] || is_terminating=true
            elif [[ $owner == "$pod_owner" && $before != *",$uid,"* ]]; then
                [[ $ready != True && $phase != Succeeded ]] || new_pod=$name new_node=$node
            fi
        done <<<"$pods"
        [[ -z $new_pod || $is_terminating == true ]] || break
        ((SECONDS < deadline)) ||
            fail "$namespace/$pod was not replaced by a Ready pod within $timeout_seconds seconds"
        sleep "$poll_seconds"
    done
    if (($# > 0)); then
        [[ " $* " == *" $new_node "* ]] || fail "$namespace/$new_pod is on $new_node, not on: $*"
    else
        [[ $new_node != "$old_node" ]] || fail "$namespace/$new_pod is on $old_node again"
    fi
    printf '%s/%s is Ready on %s\n' "$namespace" "$new_pod" "$new_node"
}
