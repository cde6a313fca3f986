// Gives each address that an execution touches its record in Relacy, and so finds data races.
//
// Plain accesses arrive through the calls that -fsanitize=thread puts before them. The sanitizer's
// own runtime is not linked.
#include "checker.hpp"

namespace
{

constexpr size_t WORD = 8;
constexpr size_t MOST_WORDS = 1 << 13;
constexpr size_t BLOCK_ALIGN = 64;
constexpr uintptr_t NULL_REACH = 1 << 16; // how far from NULL a field, or its container, may lie
constexpr size_t HEAP_SIZE = 4 << 20;

enum class Access { read, write };

struct Accesses {
    rl::var_data_impl<MODEL_THREADS> clocks;
    const void *latest_caller = nullptr;
};

using ByteAccesses = std::array<Accesses, WORD>;

struct Word {
    explicit Word(uintptr_t number) : number(number)
    {
    }

    uintptr_t number;
    Accesses whole;
    ByteAccesses *bytes = nullptr; // in place of `whole`, once a part is accessed alone
    std::array<Atomic *, WORD> atomics = {};
};

Stock<Word, MOST_WORDS> words;
Stock<ByteAccesses, MOST_WORDS> split_words;
Stock<Atomic, MOST_WORDS> atomics;
std::array<Word *, 2 * MOST_WORDS> table;

alignas(BLOCK_ALIGN) char heap[HEAP_SIZE];
size_t heap_used;
std::array<bool, HEAP_SIZE / BLOCK_ALIGN> is_freed;

uintptr_t number_of(volatile const void *address)
{
    return reinterpret_cast<uintptr_t>(address);
}

Word &word_at(uintptr_t address)
{
    uintptr_t number = address / WORD;
    size_t slot = (number * 0x9e3779b97f4a7c15 >> 32) % table.size();
    while (table[slot] && table[slot]->number != number)
        slot = (slot + 1) % table.size();
    if (!table[slot])
        table[slot] = words.make(number);
    return *table[slot];
}

[[noreturn]] void report(rl::test_result_e verdict, const void *caller, const void *other)
{
    static char detail[128];
    snprintf(detail, sizeof detail, "for addr2line: %p, and before it %p", caller, other);
    fail(verdict, detail, RL_INFO);
}

void note(Accesses &accesses, Access access, const void *caller)
{
    rl::thread_info_base &thread = *rl::ctx().threadx_;
    if (!(access == Access::write ? accesses.clocks.store(thread) : accesses.clocks.load(thread)))
        report(rl::test_result_data_race, caller, accesses.latest_caller);
    accesses.latest_caller = caller;
}

void note_in_word(Word &word, size_t from, size_t to, Access access, const void *caller)
{
    if (to - from < WORD && !word.bytes) {
        word.bytes = split_words.make();
        word.bytes->fill(word.whole);
    }
    if (word.bytes)
        for (size_t i = from; i < to; i++)
            note((*word.bytes)[i], access, caller);
    else
        note(word.whole, access, caller);
    // A plain write makes a new atomic object there.
    if (access == Access::write)
        std::fill(word.atomics.begin() + from, word.atomics.begin() + to, nullptr);
}

void note_range(uintptr_t address, size_t size, Access access, const void *caller)
{
    if (address + NULL_REACH < 2 * NULL_REACH)
        report(rl::test_result_unitialized_access, caller, nullptr);
    size_t offset = address - number_of(heap);
    if (offset < HEAP_SIZE && is_freed[offset / BLOCK_ALIGN])
        report(rl::test_result_access_to_freed_memory, caller, nullptr);
    for (uintptr_t end = address + size; address < end; address += WORD - address % WORD) {
        size_t from = address % WORD;
        note_in_word(word_at(address), from, std::min(WORD, from + end - address), access, caller);
    }
}

void note_plain(const void *address, size_t size, Access access, const void *caller)
{
    if (!threads_is_private(address))
        note_range(number_of(address), size, access, caller);
}

size_t blocks_for(size_t size)
{
    return (size + BLOCK_ALIGN - 1) / BLOCK_ALIGN;
}

} // namespace

Atomic &shadow_atomic(model_object object)
{
    uintptr_t address = number_of(object.address);
    note_range(address, 1, Access::read, nullptr);
    Atomic *&atomic = word_at(address).atomics[address % WORD];
    if (!atomic) {
        uint64_t value = 0;
        memcpy(&value, const_cast<const void *>(object.address), object.size);
        atomic =
            atomics.make(*static_cast<rl::thread_info<MODEL_THREADS> *>(rl::ctx().threadx_), value);
    }
    return *atomic;
}

void shadow_clear()
{
    words.clear();
    split_words.clear();
    atomics.clear();
    table.fill(nullptr);
    memset(heap, 0, heap_used);
    std::fill_n(is_freed.begin(), blocks_for(heap_used), false);
    heap_used = 0;
}

void *model_alloc(size_t size)
{
    void *block = heap + heap_used;
    heap_used += blocks_for(size) * BLOCK_ALIGN;
    if (heap_used > HEAP_SIZE)
        fail(rl::test_result_resource_leak, "the check is too large", RL_INFO);
    return block;
}

// A free writes to the whole block, so it races with any access that is not ordered before it.
void model_free(void *block, size_t size)
{
    uintptr_t start = number_of(block);
    for (Word &word : words)
        if (word.number * WORD - start < size)
            note_range(word.number * WORD, WORD, Access::write, __builtin_return_address(0));
    std::fill_n(&is_freed[(start - number_of(heap)) / BLOCK_ALIGN], blocks_for(size), true);
}

bool model_is_freed(const void *block)
{
    return is_freed[(number_of(block) - number_of(heap)) / BLOCK_ALIGN];
}

#define HOOK(name, access, size, ...)                                                              \
    extern "C" void __tsan_##name(void *address, ##__VA_ARGS__)                                    \
    {                                                                                              \
        note_plain(address, size, Access::access, __builtin_return_address(0));                    \
    }

#define HOOKS(access)                                                                              \
    HOOK(access##1, access, 1)                                                                     \
    HOOK(access##2, access, 2)                                                                     \
    HOOK(access##4, access, 4)                                                                     \
    HOOK(access##8, access, 8)                                                                     \
    HOOK(access##16, access, 16)                                                                   \
    HOOK(access##_range, access, size, size_t size)

HOOKS(read)
HOOKS(write)

extern "C" {

void __tsan_init()
{
}

void __tsan_func_entry(void *)
{
}

void __tsan_func_exit()
{
}
}
