// <lanewheel/lanewheel.hpp>: what becomes of closures, exceptions and owners.
#include <lanewheel/lanewheel.hpp>

#include <array>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

extern "C" {
#include "support/testing.h"
}

using namespace std::chrono_literals;

static thread_local size_t allocations;

// The linker sends operator new(size_t) through here.
extern "C" void *__real__Znwm(size_t size);

extern "C" void *__wrap__Znwm(size_t size)
{
    allocations++;
    return __real__Znwm(size);
}

namespace
{

constexpr lnw::task thrice = lnw::task("thrice").with_retry(3, 10ms);
constexpr lnw::task only_one = lnw::task().with(&lnw_task::unique, LNW_UNIQUE_KEEP);

static_assert(lnw::duration(1500us) == LNW_US(1500));
static_assert(lnw::duration(0.5s) == LNW_MS(500));
static_assert(lnw::duration(std::chrono::duration<long, std::pico>(1)) == 1);
static_assert(lnw::duration(std::chrono::hours::max()) == LNW_NEVER);
static_assert(lnw::duration(std::chrono::hours::min()) < 0);

template <class Task, class = void> constexpr bool accepts = false;
template <class Task>
constexpr bool accepts<Task, decltype(void(std::declval<lnw::scheduler>().prepare(
                                 std::declval<Task>(), std::abort)))> = true;
static_assert(accepts<const lnw::task &> && accepts<lnw::task &> && !accepts<lnw::task>);

lnw::scheduler make_virtual(size_t max_jobs = 0)
{
    lnw_config config{};
    config.mode = LNW_VIRTUAL;
    config.max_jobs = max_jobs;
    return lnw::scheduler(config);
}

template <class Call> lnw_status status_thrown_by(Call call)
{
    try {
        call();
        return LNW_OK;
    } catch (const lnw::error &error) {
        return error.status();
    }
}

std::string message_of(const std::exception_ptr &exception)
{
    try {
        if (exception)
            std::rethrow_exception(exception);
        return "none";
    } catch (const std::exception &error) {
        return error.what();
    }
}

void move_only_jobs_run_in_order_and_the_destructor_drains(void ** /*state*/)
{
    std::array<std::vector<int>, 8> seen;
    {
        lnw::scheduler sched;
        for (int i = 0; i < 8000; i++)
            sched.submit(lnw_key(i % 8),
                         [&seen, number = std::make_unique<int>(i / 8)](const lnw_call &call) {
                             seen[call.key].push_back(*number);
                         });
    }
    for (const auto &numbers : seen) {
        assert_int_equal(numbers.size(), 1000);
        for (size_t i = 0; i < numbers.size(); i++)
            assert_int_equal(numbers[i], i);
    }
}

void an_exception_is_a_failed_attempt_and_the_last_reaches_the_release(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    std::string log;
    auto note = [&log](const lnw::ending &end) {
        log += (end.why == LNW_END_DONE ? "done " : "failed ") + std::to_string(end.attempts) +
               " " + message_of(end.exception) + ";";
    };
    auto throw_times = [](int times) {
        return [times, thrown = 0]() mutable {
            if (thrown < times)
                throw std::runtime_error("try" + std::to_string(++thrown));
        };
    };
    sched.submit(1, thrice, throw_times(9), note);
    sched.submit(1, thrice, throw_times(2), note);
    sched.submit(1, throw_times(1));
    sched.submit(
        1, [] { return ENOENT; }, note);
    assert_true(sched.flush());
    sched.after(1, 0s, throw_times(1), note).detach();
    sched.advance(1s);
    assert_string_equal(log.c_str(), "failed 3 try3;done 3 none;failed 1 none;failed 1 try1;");
}

struct letter {
    std::unique_ptr<int> text;
    std::unique_ptr<int> *returned;

    lnw_next operator()() const
    {
        return LNW_GIVE_UP;
    }
    void release(const lnw::ending & /*end*/)
    {
        *returned = std::move(text);
    }
};

void a_body_may_bring_its_own_release(void ** /*state*/)
{
    std::unique_ptr<int> returned;
    make_virtual().submit(1, letter{std::make_unique<int>(7), &returned});
    assert_true(returned && *returned == 7);
}

template <size_t Size, size_t Align> struct alignas(Align) payload {
    char bytes[Size];
};

template <size_t Size, size_t Align> size_t allocations_for(lnw::scheduler &sched)
{
    static bool is_intact;
    payload<Size, Align> data{};
    data.bytes[Size - 1] = 'x';
    is_intact = false;
    size_t before = allocations;
    sched.submit(1, [data] {
        is_intact = data.bytes[Size - 1] == 'x' && reinterpret_cast<uintptr_t>(&data) % Align == 0;
    });
    sched.flush();
    assert_true(is_intact);
    return allocations - before;
}

void only_large_closures_go_to_the_heap(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    assert_int_equal((allocations_for<48, 8>(sched)), 0);
    assert_int_equal((allocations_for<49, 1>(sched)), 0);
    assert_int_equal((allocations_for<64, 64>(sched)), 0);
    assert_int_equal((allocations_for<240, 8>(sched)), 0);
    assert_int_equal((allocations_for<241, 1>(sched)), 1);
    allocations_for<8, 128>(sched);
}

void refused_closures_are_destroyed_and_prepared_work_is_kept(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual(1);
    auto calls = std::make_shared<int>(0);
    auto count = [calls](auto &&...) { ++*calls; };
    sched.submit(1, [] {});
    assert_int_equal(status_thrown_by([&] { sched.submit(1, count, count); }), LNW_EFULL);
    assert_int_equal(calls.use_count(), 2);

    lnw::work kept = sched.prepare(count);
    assert_int_equal(sched.try_submit(1, kept), LNW_EFULL);
    sched.flush();
    assert_int_equal(sched.submit_job(lnw_job{}, kept), LNW_OK);
    assert_int_equal(sched.try_submit(1, kept), LNW_EINVAL);
    sched.flush();
    assert_int_equal(*calls, 1);
    assert_int_equal(calls.use_count(), 2);
}

void bad_input_throws(void ** /*state*/)
{
    lnw_config config{};
    config.tick = -1;
    assert_int_equal(status_thrown_by([&] { lnw::scheduler sched(config); }), LNW_EINVAL);
    assert_int_equal(status_thrown_by([] { make_virtual().every(1, 0s, 0s, [] {}).detach(); }),
                     LNW_EINVAL);
}

void unique_work_is_matched_by_its_task(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    assert_true(sched.submit(1, only_one, [] {}));
    assert_false(sched.submit(1, only_one, [] {}));
    lnw::timer first = sched.after(1, 1s, only_one, [] {});
    assert_false(bool(sched.after(1, 1s, only_one, [] {})));
    assert_int_equal(first.reset(2s), LNW_OK);
}

void a_timer_lives_as_long_as_its_owner(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    auto beats = std::make_shared<int>(0);
    lnw::timer owner;
    assert_int_equal(owner.reset(1s), LNW_ESTALE);
    {
        lnw::timer first = sched.every(1, 10ms, 10ms, [beats] { ++*beats; });
        owner = std::move(first);
    }
    sched.advance(35ms);
    assert_int_equal(*beats, 3);

    owner = sched.at(1, sched.now() + std::chrono::seconds(1),
                     [beats] { return *beats += 100, lnw::again(1h); });
    assert_int_equal(beats.use_count(), 2);
    sched.advance(90min);
    assert_int_equal(*beats, 203);
    assert_int_equal(owner.cancel(), LNW_OK);
    assert_false(bool(owner));
}

void a_timers_destructor_waits_for_its_run(void ** /*state*/)
{
    lnw::scheduler sched;
    std::atomic<bool> has_started{false};
    bool has_finished = false;
    {
        lnw::timer timer = sched.after(1, 0s, [&](const lnw_call &call) {
            has_started = true;
            while (!lnw_interrupted(&call))
                std::this_thread::yield();
            std::this_thread::sleep_for(5ms);
            has_finished = true;
        });
        while (!has_started)
            std::this_thread::yield();
    }
    assert_true(has_finished);
}

void a_timer_may_destroy_its_own_owner(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    int beats = 0;
    lnw::timer owner = sched.every(1, 0s, 1s, [&] {
        owner = {};
        beats++;
    });
    sched.advance(1min);
    assert_int_equal(beats, 1);
}

void assigning_a_scheduler_drains_the_old_one(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    bool has_run = false;
    sched.submit(1, [&] { has_run = true; });
    sched = make_virtual();
    assert_true(has_run);
    assert_true(sched.submit(1, [] {}));
    assert_int_equal(lnw_poll(sched, 8), 2);
}

void trim_gives_back_what_a_backlog_took(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    for (int i = 0; i < 50000; i++)
        sched.submit(1, [] {});
    sched.flush();
    assert_true(sched.trim() > 2000000);
}

void the_pool_macros_take_a_comma_in_a_template_argument(void ** /*state*/)
{
    using pair = std::pair<int, int>;
    lnw_pool_config config{sizeof(pair), 0};
    lnw_pool *pool = nullptr;
    assert_int_equal(lnw_pool_create(&config, &pool), LNW_OK);
    void *node = lnw_pool_get(std::pair<lnw_pool *, int>(pool, 0).first);
    lnw_pool_put(pool, static_cast<std::pair<int, int> *>(node));
    assert_ptr_equal(lnw_pool_get(pool), node);
    lnw_pool_destroy(pool);
}

void a_close_follows_the_keys_jobs_and_timers(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    std::string log;
    auto owned = std::make_shared<int>();
    auto note = [&log](const lnw::ending &end) { log += end.why == LNW_END_CANCELLED ? "c" : "?"; };
    sched.submit(
        1, [] {}, note);
    sched
        .after(
            1, 1h, [] {}, note)
        .cancel();
    sched.close_key(1,
                    [&log, owned, word = std::make_unique<std::string>(" last")] { log += *word; });
    sched.flush();
    assert_string_equal(log.c_str(), "cc last");
    assert_int_equal(owned.use_count(), 1);
}

constexpr lnw::task hasty = lnw::task().with_timeout(10ms);

struct request {
    lnw_sched *sched = nullptr;
    lnw_ticket ticket{};

    lnw_next operator()(const lnw_call &call)
    {
        sched = call.sched;
        ticket = lnw_defer(&call);
        return LNW_PENDING;
    }
    void interrupt() const
    {
        lnw_complete(sched, ticket, LNW_FAILED);
    }
};

void an_interrupt_is_a_member_or_a_third_closure(void ** /*state*/)
{
    lnw::scheduler sched = make_virtual();
    request shared;
    lnw_why why = LNW_END_DONE;
    sched.submit(1, hasty, request{});
    sched.submit(
        1, hasty, std::ref(shared), [&why](const lnw::ending &end) { why = end.why; },
        [&shared] { shared.interrupt(); });
    sched.flush();
    assert_int_equal(why, LNW_END_FAILED);
    assert_int_equal(lnw_now(sched), LNW_MS(20));
    assert_int_equal(status_thrown_by([&] { sched.submit(1, thrice, request{}); }), LNW_EINVAL);
}

void a_shutdown_says_whether_the_grace_was_enough(void ** /*state*/)
{
    for (auto grace : {5ms, 15ms}) {
        lnw::scheduler sched = make_virtual();
        sched.submit(1, hasty, request{});
        assert_int_equal(sched.shutdown(grace), grace > 10ms);
        assert_int_equal(sched.try_submit(1, [] {}), LNW_ESTOPPED);
    }
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(move_only_jobs_run_in_order_and_the_destructor_drains),
        cmocka_unit_test(an_exception_is_a_failed_attempt_and_the_last_reaches_the_release),
        cmocka_unit_test(a_body_may_bring_its_own_release),
        cmocka_unit_test(only_large_closures_go_to_the_heap),
        cmocka_unit_test(refused_closures_are_destroyed_and_prepared_work_is_kept),
        cmocka_unit_test(bad_input_throws),
        cmocka_unit_test(unique_work_is_matched_by_its_task),
        cmocka_unit_test(a_timer_lives_as_long_as_its_owner),
        cmocka_unit_test(a_timers_destructor_waits_for_its_run),
        cmocka_unit_test(a_timer_may_destroy_its_own_owner),
        cmocka_unit_test(assigning_a_scheduler_drains_the_old_one),
        cmocka_unit_test(trim_gives_back_what_a_backlog_took),
        cmocka_unit_test(the_pool_macros_take_a_comma_in_a_template_argument),
        cmocka_unit_test(a_close_follows_the_keys_jobs_and_timers),
        cmocka_unit_test(an_interrupt_is_a_member_or_a_third_closure),
        cmocka_unit_test(a_shutdown_says_whether_the_grace_was_enough),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
