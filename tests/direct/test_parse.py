from agent.kernels import parse

SOURCE = """\
#include <torch/csrc/inductor/cpp_prefix.h>
extern "C"  void  kernel(const float* in_ptr0,
                       const float* in_ptr1,
                       float* out_ptr0,
                       const int64_t ks0)
{
    auto tmp0 = in_ptr0[x0];
    auto tmp1 = [&]
    {
        auto tmp2 = loadu(in_ptr1 + x0, 8) + loadu(in_ptr0, 8);
        return tmp2;
    }
    ;
    auto tmp3 = in_ptr1[x0];
    tmp3.store(out_ptr0 + f(x0, 2), 8);
    out_ptr0[0] = tmp0;
}"""


def test_a_kernels_parameters_are_named_and_can_be_added_to():
    longer = parse.Kernel("k", "cpp", parse.with_parameter(SOURCE, "const int64_t* more"))
    assert longer.parameters() == ["in_ptr0", "in_ptr1", "out_ptr0", "ks0", "more"]


def test_only_the_loads_in_a_masked_region_are_replaced():
    lines = parse.with_masked_loads(SOURCE, lambda name, alone: f"<{name} {alone}>")
    assert [line.strip() for line in lines if line not in SOURCE] == [
        "auto tmp2 = loadu(<in_ptr1 False> + x0, 8) + loadu(<in_ptr0 True>, 8);"
    ]


def test_stores_are_found_with_a_vectors_address():
    assert parse.stores(SOURCE.split("\n")) == [(14, "out_ptr0 + f(x0, 2)"), (15, None)]


def test_a_custom_op_is_found_in_either_language():
    texts = ("torch.ops.aten.sort(", '"aten::sort"', "torch.ops.mine.f(", '"mine::f"')
    assert [*map(parse.mentions_custom, texts)] == [False, False, True, True]
