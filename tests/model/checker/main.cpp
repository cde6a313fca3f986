// Runs one check under Relacy, and judges its verdict.
//
//   model_NAME EXECUTIONS                                    must find nothing
//   model_NAME EXECUTIONS FUNCTION OPERATION OBJECT ORDER    must find a fault
//   model_NAME_FAULT EXECUTIONS planted                      must find a fault
//
// The second form weakens the operations in FUNCTION whose object's text ends in OBJECT. The third
// is for a program that was built with a fault in the library's source.
#include "checker.hpp"

namespace
{

constexpr std::array<std::string_view, 7> operation_names = {"load", "store", "exchange", "add",
                                                             "or",   "and",   "cas"};
constexpr std::array<std::string_view, 5> order_names = {"relaxed", "acquire", "release", "acq_rel",
                                                         "seq_cst"};

// Switches of thread after which an execution counts as a livelock.
constexpr unsigned MOST_SWITCHES = 100000;

struct Weakening {
    std::string_view function, operation, object;
    model_order order;
    bool was_applied;
};

std::optional<Weakening> weakening;
bool is_planted;

struct Execution : rl::test_suite<Execution, 1> {
    static const rl::thread_id_t dynamic_thread_count = MODEL_THREADS - 1;

    static void thread(unsigned)
    {
        shadow_clear();
        model_reset_system();
        model_make_nodes_scarce(0);
        threads_run_check();
    }
};

bool ends_with(std::string_view text, std::string_view end)
{
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

// A livelock is not among them: it may only mean that an execution was long.
bool is_fault(rl::test_result_e verdict)
{
    return verdict == rl::test_result_data_race || verdict == rl::test_result_user_assert_failed ||
           verdict == rl::test_result_deadlock || verdict == rl::test_result_unitialized_access ||
           verdict == rl::test_result_access_to_freed_memory;
}

bool parse(int argc, char **argv, rl::test_params &params)
{
    if (argc == 6) {
        auto order = std::find(order_names.begin(), order_names.end(), argv[5]);
        if (order == order_names.end())
            return false;
        weakening = {argv[2], argv[3], argv[4], model_order(order - order_names.begin()), false};
    }
    is_planted = argc == 3 && std::string_view(argv[2]) == "planted";
    params.iteration_count =
        argc == 2 || weakening || is_planted ? strtoul(argv[1], nullptr, 10) : 0;
    return params.iteration_count > 0;
}

} // namespace

model_order order_in_force(const model_site *site, model_operation operation, model_order order)
{
    if (!weakening || weakening->operation != operation_names[operation] ||
        weakening->function != site->function || !ends_with(site->text, weakening->object))
        return order;
    weakening->was_applied |= weakening->order != order;
    return weakening->order;
}

void model_fail(const model_site *site)
{
    fail(rl::test_result_user_assert_failed, site->text, info_of(site));
}

int main(int argc, char **argv)
{
    rl::ostringstream history;
    rl::ostringstream progress;
    rl::test_params params;
    params.output_stream = &history;
    params.progress_stream = &progress;
    params.execution_depth_limit = MOST_SWITCHES;
    if (!parse(argc, argv, params)) {
        std::cerr << "usage: " << argv[0]
                  << " EXECUTIONS [FUNCTION OPERATION OBJECT ORDER | planted]\n";
        return 2;
    }

    rl::simulate<Execution>(params);

    bool has_fault = is_planted || (weakening && weakening->was_applied);
    bool passed = weakening || is_planted ? has_fault && is_fault(params.test_result)
                                          : params.test_result == rl::test_result_success;
    if (!passed)
        std::cout << history.str();
    if (weakening && !weakening->was_applied)
        std::cout << "The check ran no such operation with another order.\n";
    std::cout << rl::test_result_str(params.test_result) << " at execution "
              << params.stop_iteration << '\n';
    return passed ? 0 : 1;
}
