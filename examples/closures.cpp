// The C++ layer: chat rooms whose messages are delivered in order, over a link that sometimes
// throws.
//
// A room is a key, so its jobs and its timer never overlap and its state needs no mutex.
#include <chrono>
#include <cstdio>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>

#include <lanewheel/lanewheel.hpp>

using namespace std::chrono_literals;

constexpr lnw::task delivery = lnw::task("delivery").with_retry(3, 5ms);

// Stands in for a client library.
static void send(const std::string &text, unsigned attempt)
{
    if (text == "spam")
        throw std::runtime_error("rejected");
    if (text == "how are you?" && attempt == 1)
        throw std::runtime_error("timed out");
}

static void report_failure(const lnw::ending &end)
{
    try {
        if (end.exception)
            std::rethrow_exception(end.exception);
    } catch (const std::exception &error) {
        std::printf("gave up after %u attempts: %s\n", end.attempts, error.what());
    }
}

class room
{
  public:
    room(lnw::scheduler &sched, lnw_key key)
        : sched_(sched), key_(key), idle_(sched.after(key, 1h, [this] { close(); }))
    {
    }

    void post(std::unique_ptr<std::string> text)
    {
        auto deliver = [this, text = std::move(text)](const lnw_call &call) {
            send(*text, call.attempt);
            transcript_ += " " + *text;
        };
        sched_.submit(key_, delivery, std::move(deliver), report_failure);
    }

    // Returns the transcript, once the messages so far have ended and the room has been quiet.
    std::future<std::string> close_when_idle()
    {
        sched_.submit(key_, [this] { idle_.reset(20ms); });
        return closed_.get_future();
    }

  private:
    void close()
    {
        closed_.set_value(transcript_);
    }

    lnw::scheduler &sched_;
    lnw_key key_;
    std::string transcript_;
    std::promise<std::string> closed_;
    lnw::timer idle_; // last, so that it ends before the members that it uses
};

int main()
{
    lnw::scheduler sched;
    room lobby(sched, 1);
    for (const char *text : {"hello,", "how are you?", "spam", "bye"})
        lobby.post(std::make_unique<std::string>(text));
    std::printf("transcript:%s\n", lobby.close_when_idle().get().c_str());
}
