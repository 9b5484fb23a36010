#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/options/keywords.hpp"

namespace chaperon {
namespace {

// Only conditions that narrow a listing of the user's own records. OWN_KEY is how ENTITY names users.
sys::Strings own_conditions(const Caller& caller, const std::string& entity, const sys::Strings& words) {
    const std::string own_key = entity == "users" ? "names" : "users";
    sys::Strings conditions{sys::cat(own_key, "=", caller.context.account.name)};
    for (const auto& word : words) {
        const size_t equals = word.find('=');
        const std::string key = word.substr(0, equals);
        const std::string value = word.substr(equals + 1);
        const auto kept = match_keyword(key, equals == std::string::npos
                                                 ? "where witha[ssoc] wop[limits]"
                                                 : "f[ormat] ac[counts] cl[usters] pa[rtitions] qos");
        if (kept)
            conditions.push_back(equals == std::string::npos ? *kept : sys::cat(*kept, "=", value));
        else if ((equals != std::string::npos && !match_keyword(key, "n[ames] u[sers]")) ||
                 !caller.context.is_self(value))
            deny("\"", word, "\" is not allowed: only your own ",
                 entity == "users" ? "record is" : "associations are",
                 " shown; name yourself, or leave it out");
    }
    return conditions;
}

} // namespace

int sacctmgr(const Caller& caller) {
    const Query query(caller);
    const sys::Strings& words = query.operands;
    Client client = query.client();
    client.add({"--readonly", "--"});
    if (const auto plain =
            words.size() == 1 ? match_keyword(words[0], "he[lp] vers[ion] ping") : std::nullopt) {
        client.add({*plain});
        return client.run();
    }
    const bool lists = words.size() > 1 && match_keyword(words[0], "sho[w] lis[t]");
    const auto entity =
        lists ? match_keyword(words[1], "cl[usters] q[os] tre[s] co[nfiguration] u[sers] as[sociations]")
              : std::nullopt;
    if (!entity)
        deny("sacctmgr ", sys::join(words, " "),
             " is not allowed: it could change accounts or list other users; "
             "you can show clusters, qos, tres, configuration, and your own user and associations");
    const sys::Strings conditions(words.begin() + 2, words.end());
    client.add({"show", *entity});
    client.add(entity == "users" || entity == "associations" ? own_conditions(caller, *entity, conditions)
                                                             : conditions);
    return client.run();
}

} // namespace chaperon
