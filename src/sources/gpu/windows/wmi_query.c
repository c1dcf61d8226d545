#define COBJMACROS
#include "sources/gpu/windows/wmi_query.h"

#include <stdlib.h>
#include <wbemcli.h>
#include <wchar.h>

#include "formats/scan.h"

#define PATIENCE_MS 10000

#define CALL(name) __typeof__(&(name)) name // NOLINT(bugprone-macro-parentheses)
#define FIND(wmi, library, name)                                                                   \
    ((wmi)->name = (__typeof__(name) *)windows_function(library, #name))

struct wmi {
    CALL(CoInitializeEx);
    CALL(CoUninitialize);
    CALL(CoCreateInstance);
    CALL(CoSetProxyBlanket);
    CALL(SysAllocString);
    CALL(SysFreeString);
    CALL(VariantClear);
    IWbemServices *services;
};

static const GUID locator_class = {
    0x4590f811, 0x1d3a, 0x11d0, {0x89, 0x1f, 0x00, 0xaa, 0x00, 0x4b, 0x2e, 0x24}};
static const GUID locator_interface = {
    0xdc12a687, 0x737f, 0x11cf, {0x88, 0x4d, 0x00, 0xaa, 0x00, 0x4b, 0x2e, 0x24}};

/* WMI's providers read on their caller's behalf. */
static void allow_impersonation(const struct wmi *wmi, void *proxy)
{
    wmi->CoSetProxyBlanket(proxy, RPC_C_AUTHN_WINNT, RPC_C_AUTHZ_NONE, NULL, RPC_C_AUTHN_LEVEL_CALL,
                           RPC_C_IMP_LEVEL_IMPERSONATE, NULL, EOAC_NONE);
}

static HRESULT connect_services(struct wmi *wmi)
{
    IWbemLocator *locator;
    HRESULT result = wmi->CoCreateInstance(&locator_class, NULL, CLSCTX_INPROC_SERVER,
                                           &locator_interface, (void **)&locator);
    if (FAILED(result))
        return result;
    BSTR place = wmi->SysAllocString(L"ROOT\\CIMV2");
    result = place ? IWbemLocator_ConnectServer(locator, place, NULL, NULL, NULL,
                                                WBEM_FLAG_CONNECT_USE_MAX_WAIT, NULL, NULL,
                                                &wmi->services)
                   : E_OUTOFMEMORY;
    wmi->SysFreeString(place);
    IWbemLocator_Release(locator);
    if (SUCCEEDED(result))
        allow_impersonation(wmi, wmi->services);
    return result;
}

struct wmi *wmi_connect(struct error *error)
{
    struct wmi *wmi = calloc(1, sizeof *wmi);
    if (!wmi) {
        error_no_memory(error);
        return NULL;
    }
    HRESULT result = E_NOTIMPL;
    if (FIND(wmi, L"ole32.dll", CoInitializeEx) && FIND(wmi, L"ole32.dll", CoUninitialize) &&
        FIND(wmi, L"ole32.dll", CoCreateInstance) && FIND(wmi, L"ole32.dll", CoSetProxyBlanket) &&
        FIND(wmi, L"oleaut32.dll", SysAllocString) && FIND(wmi, L"oleaut32.dll", SysFreeString) &&
        FIND(wmi, L"oleaut32.dll", VariantClear))
        result = wmi->CoInitializeEx(NULL, COINIT_MULTITHREADED);
    if (SUCCEEDED(result)) {
        result = connect_services(wmi);
        if (SUCCEEDED(result))
            return wmi;
        wmi->CoUninitialize();
    }
    error_set(error, "WMI cannot be reached (error 0x%08lx)", (unsigned long)result);
    free(wmi);
    return NULL;
}

static int64_t number_in(const VARIANT *value)
{
    if (V_VT(value) == VT_I4)
        return (uint32_t)V_I4(value);
    if (V_VT(value) != VT_BSTR || !V_BSTR(value))
        return UNKNOWN;
    /* Numbers of 64 bits come as text. */
    char digits[32];
    const char *text = digits;
    windows_copy_text(digits, sizeof digits, V_BSTR(value));
    return scan_number(&text);
}

static void visit_row(const struct wmi *wmi, IWbemClassObject *row, const wchar_t *property,
                      instance_visitor visit, void *context)
{
    VARIANT name = {0}, value = {0};
    if (SUCCEEDED(IWbemClassObject_Get(row, L"Name", 0, &name, NULL, NULL)) &&
        SUCCEEDED(IWbemClassObject_Get(row, property, 0, &value, NULL, NULL)) &&
        V_VT(&name) == VT_BSTR && V_BSTR(&name) && number_in(&value) != UNKNOWN) {
        char text[256];
        windows_copy_text(text, sizeof text, V_BSTR(&name));
        visit(context, text, number_in(&value));
    }
    wmi->VariantClear(&name);
    wmi->VariantClear(&value);
}

bool wmi_visit(struct wmi *wmi, const wchar_t *class_name, const wchar_t *property,
               instance_visitor visit, void *context)
{
    BSTR name = wmi->SysAllocString(class_name);
    if (!name)
        return false;
    IEnumWbemClassObject *rows;
    HRESULT result = IWbemServices_CreateInstanceEnum(
        wmi->services, name, WBEM_FLAG_FORWARD_ONLY | WBEM_FLAG_RETURN_IMMEDIATELY, NULL, &rows);
    wmi->SysFreeString(name);
    if (FAILED(result))
        return false;
    allow_impersonation(wmi, rows);
    while (result == WBEM_S_NO_ERROR) {
        IWbemClassObject *row;
        ULONG count = 0;
        result = IEnumWbemClassObject_Next(rows, PATIENCE_MS, 1, &row, &count);
        if (FAILED(result) || !count)
            break;
        visit_row(wmi, row, property, visit, context);
        IWbemClassObject_Release(row);
    }
    IEnumWbemClassObject_Release(rows);
    return result == WBEM_S_FALSE;
}

void wmi_close(struct wmi *wmi)
{
    if (!wmi)
        return;
    IWbemServices_Release(wmi->services);
    wmi->CoUninitialize();
    free(wmi);
}
