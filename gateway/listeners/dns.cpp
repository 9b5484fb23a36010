// The sandbox's queries go to the host's resolvers, whichever server they were sent to. Only the name and the
// type go out, in a query of our own.
#include "gateway/gateway.hpp"
#include "gateway/listeners/question.hpp"
#include "sys/file.hpp"

#include <arpa/nameser.h>
#include <resolv.h>

namespace gateway {
namespace {

using namespace std::string_literals;

// The header and the question, as a response with no records.
std::string bare_answer(const std::string& query, const Question& question, ns_rcode code) {
    return sys::cat(query.substr(0, 2), "\x81", static_cast<char>(0x80 | code), "\0\1\0\0\0\0\0\0"s,
                    query.substr(NS_HFIXEDSZ, question.end - NS_HFIXEDSZ));
}

// For a name that has only this IPv4 address.
std::string answer_with(const std::string& query, const Question& question, const sys::IpAddress& address) {
    std::string answer =
        bare_answer(query, question,
                    question.type == ns_t_a || question.type == ns_t_aaaa ? ns_r_noerror : ns_r_nxdomain);
    if (question.type != ns_t_a) return answer;
    answer[7] = 1; // one record: the question's name, type A, class IN, no lifetime, four bytes
    return sys::cat(answer, "\xc0\x0c\0\1\0\1\0\0\0\0\0\4"s, address.raw());
}

std::string ask_resolvers(const Question& question) {
    struct __res_state resolver{};
    if (res_ninit(&resolver) < 0) return {};
    std::array<unsigned char, NS_PACKETSZ> query{};
    std::string answer(NS_MAXMSG, '\0');
    int size = res_nmkquery(&resolver, ns_o_query, question.name.c_str(), ns_c_in, question.type, nullptr, 0,
                            nullptr, query.data(), query.size());
    if (size > 0)
        size = res_nsend(&resolver, query.data(), size, reinterpret_cast<unsigned char*>(answer.data()),
                         NS_MAXMSG);
    res_nclose(&resolver);
    return answer.substr(0, static_cast<size_t>(std::max(size, 0)));
}

void remember_addresses(Judge& judge, const std::string& name, const std::string& answer) {
    ns_msg message{};
    if (ns_initparse(reinterpret_cast<const unsigned char*>(answer.data()), static_cast<int>(answer.size()),
                     &message) < 0)
        return;
    ns_rr record{};
    for (int i = 0; ns_parserr(&message, ns_s_an, i, &record) == 0; ++i)
        if ((record.type == ns_t_a && record.rdlength == 4) ||
            (record.type == ns_t_aaaa && record.rdlength == 16))
            judge.remember(name, sys::IpAddress::from_bytes(
                                     {reinterpret_cast<const char*>(record.rdata), record.rdlength}));
}

} // namespace

Task<std::string> answer_query(Gateway& gateway, Origin origin, std::string query, bool over_udp) {
    Judge& judge = gateway.judge;
    const auto parsed = question_of(query);
    if (!parsed) co_return "";
    const Question& question = *parsed;
    if (const auto container = container_named(gateway, origin, question.name))
        co_return answer_with(query, question, *container);
    if (const auto stand_in = judge.stand_in_for(question.name))
        co_return answer_with(query, question, *stand_in);
    try {
        judge.check_lookup(question.name);
    } catch (const Denied&) {
        co_return judge.is_search_guess(question.name) ? bare_answer(query, question, ns_r_nxdomain)
                                                       : answer_with(query, question, policy::sinkhole);
    }
    std::string answer;
    const std::function<void()> work = [&] { answer = ask_resolvers(question); };
    co_await off_thread(work);
    if (answer.size() < question.end) co_return bare_answer(query, question, ns_r_servfail);
    remember_addresses(judge, question.name, answer);
    if (over_udp && answer.size() > NS_PACKETSZ) {
        answer = bare_answer(query, question, ns_r_noerror);
        answer[2] |= 2; // truncated: ask again over TCP
    }
    answer.replace(0, 2, query, 0, 2);
    co_return answer.replace(NS_HFIXEDSZ, question.end - NS_HFIXEDSZ, query, NS_HFIXEDSZ,
                             question.end - NS_HFIXEDSZ);
}

HostNetwork read_host_network() {
    HostNetwork host{sys::own_addresses(), {}, sys::read_if_able("/etc/hosts")};
    struct __res_state resolver{};
    if (res_ninit(&resolver) < 0) return host;
    for (const char* domain : resolver.dnsrch)
        if (domain != nullptr) host.search_domains.push_back(policy::plain_name(domain));
    res_nclose(&resolver);
    return host;
}

} // namespace gateway
