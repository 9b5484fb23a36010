// The API keys that stay outside without any config, and where each may go.
#pragma once

#include "sys/text.hpp"

#include <array>

namespace policy {

struct ApiKey {
    // Spaces separate the words of each.
    std::string_view variables, hosts, url_variables;
    bool in_url = false;
};

inline constexpr auto api_keys = std::to_array<ApiKey>({
    {"ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com",
     "ANTHROPIC_BASE_URL ANTHROPIC_API_BASE"},
    {"OPENAI_API_KEY CODEX_API_KEY", "api.openai.com *.api.openai.com", "OPENAI_BASE_URL OPENAI_API_BASE"},
    {"GEMINI_API_KEY GOOGLE_API_KEY", "generativelanguage.googleapis.com",
     "GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GEMINI_API_BASE", true},
    {"OPENROUTER_API_KEY", "openrouter.ai", "OPENROUTER_BASE_URL OPENROUTER_API_BASE"},
    {"DEEPSEEK_API_KEY", "api.deepseek.com", "DEEPSEEK_BASE_URL DEEPSEEK_API_BASE"},
    {"OPENCODE_API_KEY", "opencode.ai", ""},
    {"DASHSCOPE_API_KEY BAILIAN_CODING_PLAN_API_KEY",
     "dashscope.aliyuncs.com dashscope-intl.aliyuncs.com dashscope-us.aliyuncs.com *.dashscope.aliyuncs.com",
     "OPENAI_BASE_URL DASHSCOPE_BASE_URL"},
    {"COPILOT_PROVIDER_API_KEY COPILOT_PROVIDER_BEARER_TOKEN", "", "COPILOT_PROVIDER_BASE_URL"},
});

// Null if there is none.
inline const ApiKey* find_api_key(std::string_view variable) {
    const auto* found = std::ranges::find_if(
        api_keys, [&](const ApiKey& it) { return sys::is_one_of(variable, it.variables); });
    return found == api_keys.end() ? nullptr : found;
}

} // namespace policy
