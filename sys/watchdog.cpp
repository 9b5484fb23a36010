#include "sys/watchdog.hpp"

#include "sys/error.hpp"

#include <unistd.h>

namespace sys {

Watchdog::Watchdog(std::chrono::seconds deadline, std::function<void()> on_timeout)
    : finished_(make_pipe()), thread_([this, deadline, on_timeout = std::move(on_timeout)] {
          for (std::chrono::milliseconds left = deadline; left.count() > 0;
               left = std::chrono::ceil<std::chrono::milliseconds>(progress_.load() + deadline -
                                                                   std::chrono::steady_clock::now()))
              if (wait_readable({finished_.read.get()}, left)) return;
          _exit(guarded([&] {
              on_timeout();
              return failure_status;
          }));
      }) {}

Watchdog::~Watchdog() {
    finished_.write.close();
    thread_.join();
}

} // namespace sys
