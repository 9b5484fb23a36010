#include "policy/plan/mounts/filesystem.hpp"
#include "sys/path.hpp"

namespace policy {

void add_mail_block(Planning& planning, const host::Installation& installation) {
    constexpr const char* mailers =
        "sendmail mail mailx Mail mutt neomutt msmtp ssmtp s-nail swaks postfix postdrop postqueue "
        "postsuper exim exim4 dma qmail-inject qmail-queue";
    const Policy& policy = planning.session.policy;
    const Value& setting = policy.value("network_mail_block");
    const bool all_open =
        policy.text("network_filter_mode") == "open" && planning.plan.network.mode == Network::Mode::open;
    if (setting.text == "off" || (setting.text == "auto" && all_open)) return;

    const Reason reason = reason_of("network_mail_block", setting);
    const std::string stub = planning.host.resolve(sys::under(installation.programs, "no-mail")).path;
    planning.table.put({Mount::Kind::read_only, sys::under(inside::directory, "no-mail"), stub, reason});
    for (const auto& name : sys::words(mailers)) {
        planning.table.put({Mount::Kind::link, sys::under(inside::programs, name), "../no-mail", reason});
        for (const char* directory : {"/usr/bin", "/usr/sbin", "/usr/lib", "/var/qmail/bin"}) {
            const host::Route real = planning.host.resolve(sys::under(directory, name));
            // A mailer may be a link to a program with other uses.
            const bool is_shared = sys::is_one_of(sys::leaf(real.path), "busybox true false");
            if (real.is_file() && !is_shared && planning.table.shows_host(real.path))
                planning.table.put({Mount::Kind::read_only, real.path, stub, reason});
        }
    }
}

} // namespace policy
