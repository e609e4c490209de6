# Bash reads this through BASH_ENV, in a sandbox whose proxy refuses everything.
# Codex kills a model's command that asks the proxy, and drops its output. Without these variables, a request just fails.
if [ -n "${CODEX_NETWORK_PROXY_ACTIVE-}" ] && [ -n "${HTTP_PROXY-}" ]; then
    fable_proxy=$HTTP_PROXY
    for fable_name in $(compgen -e); do
        if [ "${!fable_name-}" = "$fable_proxy" ]; then
            unset "$fable_name"
        fi
    done
    unset fable_proxy fable_name CODEX_NETWORK_PROXY_ACTIVE NODE_USE_ENV_PROXY
fi
