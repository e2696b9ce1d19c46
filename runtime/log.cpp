#include "runtime/log.hpp"

#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "codegen/base/printable.hpp"
#include "runtime/environment.hpp"

namespace tilejit {
namespace {

// From debug on, the two enums have the same order.
constexpr int kFirstLevel = spdlog::level::debug;

class CallbackSink : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit CallbackSink(std::function<void(LogLevel, std::string_view)> callback)
      : callback_(std::move(callback)) {}

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    callback_(LogLevel(message.level - kFirstLevel),
              {message.payload.data(), message.payload.size()});
  }
  void flush_() override {}

 private:
  std::function<void(LogLevel, std::string_view)> callback_;
};

}  // namespace

Log::Log(std::function<void(LogLevel, std::string_view)> sink)
    : logger_(std::make_shared<spdlog::logger>("tilejit")) {
  logger_->set_level(spdlog::level::debug);
  if (sink) logger_->sinks().push_back(std::make_shared<CallbackSink>(std::move(sink)));
  if (const std::string level = environment("TILEJIT_LOG"); !level.empty()) {
    logger_->sinks().push_back(std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger_->sinks().back()->set_level(spdlog::level::from_str(level));
  }
}

void Log::write(LogLevel level, std::string_view message) const {
  logger_->log(spdlog::level::level_enum(static_cast<int>(level) + kFirstLevel),
               spdlog::string_view_t(printable(message)));
}

}  // namespace tilejit
