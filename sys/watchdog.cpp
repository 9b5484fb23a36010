#include "sys/watchdog.hpp"

#include "sys/error.hpp"

#include <unistd.h>

namespace sys {

Watchdog::Watchdog(std::chrono::seconds deadline, std::function<void()> last_words)
    : finished_(make_pipe()), thread_([this, deadline, last_words = std::move(last_words)] {
          if (wait_readable({finished_.read.get()}, deadline)) return;
          _exit(guarded([&] {
              last_words();
              return failure_status;
          }));
      }) {}

Watchdog::~Watchdog() {
    finished_.write.close();
    thread_.join();
}

} // namespace sys
