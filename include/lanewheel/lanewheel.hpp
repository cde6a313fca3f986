/** @file
 *  lanewheel for C++17: an owning scheduler and timer, closures as work, and std::chrono durations.
 */
#ifndef LANEWHEEL_LANEWHEEL_HPP
#define LANEWHEEL_LANEWHEEL_HPP

#include <chrono>
#include <exception>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <lanewheel/lanewheel.h>

/** The C++ layer. */
namespace lnw
{

/** A call was refused. */
class error : public std::runtime_error
{
  public:
    /** Its message is that of lnw_strerror(). */
    explicit error(lnw_status status) : std::runtime_error(lnw_strerror(status)), status_(status)
    {
    }
    /** Why. */
    lnw_status status() const noexcept
    {
        return status_;
    }

  private:
    lnw_status status_;
};

/** Any std::chrono duration, rounded up to nanoseconds. One too long for them, such as
 *  `hours::max()`, is ::LNW_NEVER. It converts to ::lnw_ns, for the C functions. */
class duration
{
  public:
    /** Converts. */
    template <class Rep, class Period>
    constexpr duration(std::chrono::duration<Rep, Period> length) noexcept : ns_(convert(length))
    {
    }
    /** The nanoseconds. */
    constexpr operator lnw_ns() const noexcept
    {
        return ns_;
    }

  private:
    template <class Duration> static constexpr lnw_ns convert(Duration length) noexcept
    {
        constexpr double limit = 9e18;
        double roughly = std::chrono::duration<double, std::nano>(length).count();
        if (roughly > -limit && roughly < limit)
            return std::chrono::ceil<std::chrono::nanoseconds>(length).count();
        return roughly < 0 ? -LNW_NEVER : LNW_NEVER;
    }

    lnw_ns ns_;
};

/** A time on the clock of lnw_now(). */
using time_point = std::chrono::steady_clock::time_point;

/** As lnw_again(). */
inline lnw_next again(duration delay) noexcept
{
    return lnw_again(delay);
}

/** What a release is told. */
struct ending : lnw_end {
    std::exception_ptr exception; /**< What its last run threw, if anything. */
};

/** @cond PRIVATE */
namespace detail
{

inline lnw_status check(lnw_status status)
{
    return status < 0 ? throw error(status) : status;
}

template <class Body, class = void> struct has_release : std::false_type {
};
template <class Body>
struct has_release<Body,
                   decltype(void(std::declval<Body &>().release(std::declval<const ending &>())))>
    : std::true_type {
};

template <class Body, class = void> struct has_interrupt : std::false_type {
};
template <class Body>
struct has_interrupt<Body, decltype(void(std::declval<Body &>().interrupt()))> : std::true_type {
};

template <class Run> decltype(auto) invoke(Run &run, [[maybe_unused]] const lnw_call &call)
{
    if constexpr (std::is_invocable_v<Run &, const lnw_call &>)
        return run(call);
    else
        return run();
}

/* Two closures as one body. */
template <class Run, class Release> struct pair_body {
    Run run;
    Release release;
    decltype(auto) operator()(const lnw_call &call)
    {
        return detail::invoke(run, call);
    }
};

template <class Run, class Release, class Interrupt>
struct interruptible_body : pair_body<Run, Release> {
    Interrupt interrupt;
};

/* The `arg` of all work that this layer makes. */
class node
{
  public:
    virtual lnw_next run(const lnw_call &call) noexcept = 0;
    virtual void interrupt() noexcept = 0;
    /* Frees the node. `end` is null if the work was never accepted. */
    virtual void finish(const lnw_end *end) noexcept = 0;

  protected:
    ~node() = default;
};

/* Only a body with a release pays for room to keep an exception. */
template <bool> struct last_exception {
};
template <> struct last_exception<true> {
    std::exception_ptr exception;
};

template <class Body> class node_of final : public node, last_exception<has_release<Body>::value>
{
  public:
    template <class From>
    node_of(lnw_pool *pool, From &&body) : pool_(pool), body_(std::forward<From>(body))
    {
    }

    lnw_next run(const lnw_call &call) noexcept override
    {
        using result = std::decay_t<decltype(detail::invoke(body_, call))>;
        static_assert(!std::is_same_v<result, bool>, "true would count as LNW_FAILED");
        try {
            if constexpr (has_release<Body>::value)
                this->exception = nullptr;
            if constexpr (std::is_void_v<result>)
                return detail::invoke(body_, call), LNW_DONE;
            else
                return detail::invoke(body_, call);
        } catch (...) {
            if constexpr (has_release<Body>::value)
                this->exception = std::current_exception();
            return LNW_FAILED;
        }
    }

    void interrupt() noexcept override
    {
        if constexpr (has_interrupt<Body>::value)
            body_.interrupt();
    }

    void finish([[maybe_unused]] const lnw_end *end) noexcept override
    {
        if constexpr (has_release<Body>::value) {
            if (end)
                body_.release(ending{*end, std::move(this->exception)});
        }
        if (lnw_pool *pool = pool_) {
            this->~node_of();
            lnw_pool_put(pool, this);
        } else {
            delete this;
        }
    }

  private:
    lnw_pool *pool_; /* null if it came from `new` */
    Body body_;
};

inline lnw_next run_node(const lnw_call *call, void *arg) noexcept
{
    return static_cast<node *>(arg)->run(*call);
}

inline void finish_node(const lnw_end *end, void *arg) noexcept
{
    static_cast<node *>(arg)->finish(end);
}

inline void interrupt_node(void *arg) noexcept
{
    static_cast<node *>(arg)->interrupt();
}

/* The closure of a close is its node's release, which takes no interest in the end. */
inline void close_node(void *arg) noexcept
{
    lnw_end end{};
    finish_node(&end, arg);
}

struct deleter {
    void operator()(node *unused) const noexcept
    {
        unused->finish(nullptr);
    }
    void operator()(lnw_pool *pool) const noexcept
    {
        lnw_pool_destroy(pool);
    }
};

template <class Object> using owner = std::unique_ptr<Object, deleter>;

} // namespace detail
/** @endcond */

/** The name and policies of one kind of work. It must outlive all work that uses it, and unique
 *  work is matched by its address. Any field of ::lnw_task but the callbacks may be set. */
struct task : lnw_task {
    /** With the default policies. */
    constexpr explicit task(const char *task_name = nullptr) noexcept : lnw_task{}
    {
        name = task_name;
        run = detail::run_node;
        release = detail::finish_node;
    }

    /** A copy with that ::lnw_retry. */
    [[nodiscard]] constexpr task with_retry(uint32_t attempts, duration base,
                                            duration cap = std::chrono::seconds(0),
                                            double jitter = 0) const noexcept
    {
        task copy = *this;
        copy.retry = {attempts, base, cap, jitter};
        return copy;
    }

    /** A copy with that lnw_task.timeout, whose jobs may have an interrupt. With a timeout of 0,
     *  only a cancel, a replacement or a discard interrupts them. */
    [[nodiscard]] constexpr task with_timeout(duration longest) const noexcept
    {
        task copy = *this;
        copy.timeout = longest;
        copy.interrupt = detail::interrupt_node;
        return copy;
    }

    /** A copy with any other field set, as in `with(&lnw_task::unique, LNW_UNIQUE_KEEP)`. */
    template <class Field>
    [[nodiscard]] constexpr task with(Field lnw_task::*field,
                                      std::common_type_t<Field> value) const noexcept
    {
        task copy = *this;
        copy.*field = value;
        return copy;
    }
};

/** @cond PRIVATE */
namespace detail
{
/* Hidden, since gcc would make it a unique symbol, and dlclose() would then unload nothing. */
__attribute__((visibility("hidden"))) inline constexpr task plain_task{};
} // namespace detail
/** @endcond */

/** Closures that scheduler::prepare() has stored. It stays the caller's until a call accepts it,
 *  and must not outlive that scheduler. */
class work
{
  public:
    /** False once it has been accepted or moved from. */
    explicit operator bool() const noexcept
    {
        return node_ != nullptr;
    }

  private:
    friend class scheduler;
    work(const task &kind, detail::node *node) noexcept : task_(&kind), node_(node)
    {
    }

    const task *task_;
    detail::owner<detail::node> node_;
};

/** Owns a timer, and ends it when it goes. It must not outlive its scheduler. */
class [[nodiscard]] timer
{
  public:
    timer() noexcept = default;
    /** Leaves `other` empty. */
    timer(timer &&other) noexcept : sched_(other.sched_), handle_(other.detach())
    {
    }
    /** Ends the timer that it had, as the destructor does. */
    timer &operator=(timer other) noexcept
    {
        std::swap(sched_, other.sched_);
        std::swap(handle_, other.handle_);
        return *this;
    }

    /** Cancels, and waits until the closures are destroyed. Inside a callback it cannot wait. */
    ~timer()
    {
        if (*this && lnw_cancel_wait(sched_, handle_) != LNW_OK)
            cancel();
    }

    /** As lnw_reset(). */
    lnw_status reset(duration delay) noexcept
    {
        return *this ? lnw_reset(sched_, handle_, delay) : LNW_ESTALE;
    }
    /** As lnw_cancel(). It leaves this empty, so nothing waits. */
    lnw_status cancel() noexcept
    {
        return *this ? lnw_cancel(sched_, detach()) : LNW_ESTALE;
    }
    /** Lets the timer run on by itself, and leaves this empty. */
    lnw_timer detach() noexcept
    {
        return std::exchange(handle_, lnw_timer{});
    }
    /** The handle, for the C functions. */
    lnw_timer get() const noexcept
    {
        return handle_;
    }
    /** False if it is empty. A timer that has ended is still owned. */
    explicit operator bool() const noexcept
    {
        return handle_.node != nullptr;
    }

  private:
    friend class scheduler;
    timer(lnw_sched *sched, lnw_timer handle) noexcept : sched_(sched), handle_(handle)
    {
    }

    lnw_sched *sched_ = nullptr;
    lnw_timer handle_{};
};

/** Owns a scheduler. Its destructor is lnw_destroy(), and calls std::terminate() from one of the
 *  scheduler's own callbacks.
 *
 *  `parts` are what prepare() takes. Unless it says otherwise, a call that is refused throws
 *  lnw::error; it then destroys the closures, but leaves a lnw::work with the caller. */
class scheduler
{
  public:
    /** As lnw_create(). */
    explicit scheduler(const lnw_config &config = {})
        : small_nodes_(make_pool(small_node)), large_nodes_(make_pool(large_node))
    {
        lnw_sched *sched = nullptr;
        detail::check(lnw_create(&config, &sched));
        sched_ = sched;
    }

    /** No call may be in progress on `other`, in a callback or elsewhere. */
    scheduler(scheduler &&other) noexcept
        : small_nodes_(std::move(other.small_nodes_)), large_nodes_(std::move(other.large_nodes_)),
          sched_(std::exchange(other.sched_, nullptr))
    {
    }

    /** Destroys the scheduler that it had. */
    scheduler &operator=(scheduler &&other) noexcept
    {
        if (this != &other) {
            destroy();
            small_nodes_ = std::move(other.small_nodes_);
            large_nodes_ = std::move(other.large_nodes_);
            sched_ = std::exchange(other.sched_, nullptr);
        }
        return *this;
    }

    ~scheduler()
    {
        destroy();
    }

    /** For the C functions. */
    operator lnw_sched *() const noexcept
    {
        return sched_;
    }

    /** Stores a body, which may be move-only. It takes nothing or a `const lnw_call &`, and returns
     *  nothing or an ::lnw_next. An exception counts as ::LNW_FAILED. If it has a member
     *  `release(const lnw::ending &)`, that is the work's release, and must not throw. So it is
     *  with a member `interrupt()`, which is ::LNW_EINVAL without task::with_timeout(). */
    template <class Body> work prepare(const task &kind, Body &&body)
    {
        if (detail::has_interrupt<std::decay_t<Body>>::value && !kind.interrupt)
            throw error(LNW_EINVAL);
        using node = detail::node_of<std::decay_t<Body>>;
        if constexpr (sizeof(node) > large_node || alignof(node) > small_node) {
            return {kind, new node(nullptr, std::forward<Body>(body))};
        } else {
            lnw_pool *pool = (sizeof(node) > small_node ? large_nodes_ : small_nodes_).get();
            void *memory = lnw_pool_get(pool);
            if (!memory)
                throw std::bad_alloc();
            try {
                return {kind, ::new (memory) node(pool, std::forward<Body>(body))};
            } catch (...) {
                lnw_pool_put(pool, memory);
                throw;
            }
        }
    }

    /** The same, with the release as a closure of its own. */
    template <class Run, class Release> work prepare(const task &kind, Run &&run, Release &&release)
    {
        using body = detail::pair_body<std::decay_t<Run>, std::decay_t<Release>>;
        static_assert(detail::has_release<body>::value, "a release takes a const lnw::ending &");
        return prepare(kind, body{std::forward<Run>(run), std::forward<Release>(release)});
    }

    /** The same, with the interrupt as a third. */
    template <class Run, class Release, class Interrupt>
    work prepare(const task &kind, Run &&run, Release &&release, Interrupt &&interrupt)
    {
        using body = detail::interruptible_body<std::decay_t<Run>, std::decay_t<Release>,
                                                std::decay_t<Interrupt>>;
        static_assert(detail::has_release<body>::value, "a release takes a const lnw::ending &");
        static_assert(detail::has_interrupt<body>::value, "an interrupt takes nothing");
        return prepare(kind, body{{std::forward<Run>(run), std::forward<Release>(release)},
                                  std::forward<Interrupt>(interrupt)});
    }

    /** A body, or a run and a release, with the default policies. */
    template <class Run, class... Release,
              class = std::enable_if_t<!std::is_base_of_v<lnw_task, std::decay_t<Run>>>>
    work prepare(Run &&run, Release &&...release)
    {
        return prepare(detail::plain_task, std::forward<Run>(run),
                       std::forward<Release>(release)...);
    }

    /** Work that is prepared already. */
    work &&prepare(work &&prepared) noexcept
    {
        return std::move(prepared);
    }

    /** The same. The call that accepts it leaves it empty. */
    work &&prepare(work &prepared) noexcept
    {
        return std::move(prepared);
    }

    /** A temporary task would not outlive its work. */
    template <class... Closures> void prepare(const task &&, Closures &&...) = delete;

    /** As lnw_submit(). @return False if the same unique work is already there. */
    template <class... Parts> bool submit(lnw_key key, Parts &&...parts)
    {
        return is_new(offer(prepare(std::forward<Parts>(parts)...), [&](auto *kind, void *arg) {
            return lnw_submit(sched_, key, kind, arg);
        }));
    }

    /** As lnw_try_submit(). It answers a refusal with its status. */
    template <class... Parts> [[nodiscard]] lnw_status try_submit(lnw_key key, Parts &&...parts)
    {
        return offer(prepare(std::forward<Parts>(parts)...),
                     [&](auto *kind, void *arg) { return lnw_try_submit(sched_, key, kind, arg); });
    }

    /** As lnw_submit_job(), filling in the task and argument. It answers a refusal with its status.
     */
    template <class... Parts> [[nodiscard]] lnw_status submit_job(lnw_job job, Parts &&...parts)
    {
        return offer(prepare(std::forward<Parts>(parts)...), [&](auto *kind, void *arg) {
            job.task = kind;
            job.arg = arg;
            return lnw_submit_job(sched_, &job);
        });
    }

    /** As lnw_after(). @return An empty timer if the same unique one is already there. */
    template <class... Parts> timer after(lnw_key key, duration delay, Parts &&...parts)
    {
        return arm(lnw_after, key, prepare(std::forward<Parts>(parts)...), delay);
    }

    /** As after(), with a deadline on the clock of now(). */
    template <class... Parts> timer at(lnw_key key, time_point when, Parts &&...parts)
    {
        return arm(lnw_at, key, prepare(std::forward<Parts>(parts)...),
                   duration(when.time_since_epoch()));
    }

    /** As after(), but periodic. */
    template <class... Parts>
    timer every(lnw_key key, duration first_delay, duration period, Parts &&...parts)
    {
        return arm(lnw_every, key, prepare(std::forward<Parts>(parts)...), first_delay, period);
    }

    /** As lnw_close_key(). `last` takes nothing, and must not throw. */
    template <class Last> void close_key(lnw_key key, Last &&last)
    {
        auto release = [last = std::forward<Last>(last)](const ending &) mutable { last(); };
        detail::check(offer(prepare([] {}, std::move(release)), [&](auto *, void *arg) {
            return lnw_close_key(sched_, key, detail::close_node, arg);
        }));
    }

    /** As lnw_now(): std::chrono::steady_clock, or the virtual clock. */
    time_point now() const noexcept
    {
        return time_point(std::chrono::nanoseconds(lnw_now(sched_)));
    }

    /** As lnw_flush(). @return False if the timeout passed first. */
    bool flush(duration timeout = std::chrono::nanoseconds::max())
    {
        return is_in_time(lnw_flush(sched_, timeout));
    }

    /** As lnw_shutdown(). @return False if the grace ran out, and the rest was discarded. */
    bool shutdown(duration grace)
    {
        return is_in_time(lnw_shutdown(sched_, grace));
    }

    /** As lnw_advance(). */
    void advance(duration by)
    {
        detail::check(lnw_advance(sched_, by));
    }

    /** As lnw_pool_trim(), for the pools that hold the closures. */
    size_t trim() noexcept
    {
        return lnw_pool_trim(small_nodes_.get()) + lnw_pool_trim(large_nodes_.get());
    }

  private:
    enum : size_t { small_node = 64, large_node = 256 };

    static lnw_pool *make_pool(size_t size)
    {
        lnw_pool_config config{size, small_node};
        lnw_pool *pool = nullptr;
        detail::check(lnw_pool_create(&config, &pool));
        return pool;
    }

    /* Callbacks may use this object until it returns. */
    void destroy() noexcept
    {
        if (sched_ && lnw_destroy(sched_) == LNW_EDEADLK)
            std::terminate();
    }

    template <class Call> static lnw_status offer(work &&offered, Call call)
    {
        if (!offered)
            return LNW_EINVAL;
        lnw_status status = call(offered.task_, offered.node_.get());
        if (status >= 0)
            static_cast<void>(offered.node_.release());
        return status;
    }

    static bool is_in_time(lnw_status status)
    {
        return status != LNW_ETIMEDOUT && detail::check(status) == LNW_OK;
    }

    static bool is_new(lnw_status status)
    {
        return status != LNW_EEXIST && detail::check(status) >= 0;
    }

    template <class Arm, class... Times>
    timer arm(Arm call, lnw_key key, work &&offered, Times... times)
    {
        lnw_timer handle{};
        lnw_status status = offer(std::move(offered), [&](auto *kind, void *arg) {
            return call(sched_, key, kind, arg, times..., &handle);
        });
        return is_new(status) ? timer(sched_, handle) : timer();
    }

    detail::owner<lnw_pool> small_nodes_, large_nodes_;
    lnw_sched *sched_ = nullptr;
};

} // namespace lnw

#endif
