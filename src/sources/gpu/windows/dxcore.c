/* DXCore's header is for C++ only, so the first slots of two of its interfaces are spelt out. */
#include "sources/gpu/windows/dxcore.h"

struct core_adapter {
    const struct {
        void *query_interface, *add_reference;
        ULONG(WINAPI *release)(struct core_adapter *);
        void *is_valid;
        bool(WINAPI *has_attribute)(struct core_adapter *, const GUID *);
    } * calls;
};

struct core_factory {
    const struct {
        void *query_interface, *add_reference;
        ULONG(WINAPI *release)(struct core_factory *);
        void *create_list;
        HRESULT(WINAPI *find)(struct core_factory *, const LUID *, const GUID *, void *);
    } * calls;
};

typedef HRESULT(WINAPI *create_call)(const GUID *, void *);

static const GUID factory_id = {
    0x78ee5945, 0xc36e, 0x4b13, {0xa6, 0x69, 0x00, 0x5d, 0xd1, 0x1c, 0x0f, 0x06}};
static const GUID adapter_id = {
    0xf0db4c7f, 0xfe5a, 0x42a2, {0xbd, 0x62, 0xf2, 0xa6, 0xcf, 0x6f, 0xc8, 0x3e}};
static const GUID gpu_attribute = {
    0xb69eb219, 0x3ded, 0x4464, {0x97, 0x9f, 0xa0, 0x0b, 0xd4, 0x68, 0x70, 0x06}};
static const GUID npu_attribute = {
    0xd46140c4, 0xadd7, 0x451b, {0x9e, 0x56, 0x06, 0xfe, 0x8c, 0x3b, 0x58, 0xed}};

enum device_kind dxcore_kind(LUID luid, enum device_kind otherwise)
{
    create_call create = (create_call)windows_function(L"dxcore.dll", "DXCoreCreateAdapterFactory");
    struct core_factory *factory = NULL;
    if (!create || FAILED(create(&factory_id, &factory)) || !factory)
        return otherwise;
    enum device_kind kind = otherwise;
    struct core_adapter *adapter = NULL;
    if (SUCCEEDED(factory->calls->find(factory, &luid, &adapter_id, &adapter)) && adapter) {
        if (adapter->calls->has_attribute(adapter, &npu_attribute))
            kind = DEVICE_NPU;
        else if (adapter->calls->has_attribute(adapter, &gpu_attribute))
            kind = DEVICE_GPU;
        adapter->calls->release(adapter);
    }
    factory->calls->release(factory);
    return kind;
}
