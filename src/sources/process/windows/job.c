#include "sources/process/windows/job.h"

#include "os/windows/cpu_time.h"
#include "sources/process/windows/native.h"

bool job_open(struct job *job, int32_t pid)
{
    job->handle = CreateJobObjectW(NULL, NULL);
    job->port = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, 1);
    HANDLE process = OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, FALSE, (DWORD)pid);
    JOBOBJECT_ASSOCIATE_COMPLETION_PORT port = {.CompletionPort = job->port};
    /* Without this, CreateProcess would fail for a program that asks to leave its job. */
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_BREAKAWAY_OK};
    bool fine = job->handle && job->port && process &&
                SetInformationJobObject(job->handle, JobObjectExtendedLimitInformation, &limits,
                                        sizeof limits) &&
                SetInformationJobObject(job->handle, JobObjectAssociateCompletionPortInformation,
                                        &port, sizeof port) &&
                AssignProcessToJobObject(job->handle, process);
    DWORD cause = GetLastError();
    windows_close(&process);
    if (!fine)
        job_close(job);
    SetLastError(cause);
    return fine;
}

void job_close(struct job *job)
{
    windows_close(&job->handle);
    windows_close(&job->port);
}

int32_t job_next_arrival(const struct job *job)
{
    DWORD message;
    ULONG_PTR key;
    OVERLAPPED *pid;
    while (job->port && GetQueuedCompletionStatus(job->port, &message, &key, &pid, 0))
        if (message == JOB_OBJECT_MSG_NEW_PROCESS)
            return (int32_t)(uintptr_t)pid;
    return 0;
}

bool job_holds(const struct job *job, HANDLE process)
{
    BOOL holds = FALSE;
    return job->handle && IsProcessInJob(process, job->handle, &holds) && holds;
}

static struct account account_of(int64_t cpu_ns, int64_t page_faults, const IO_COUNTERS *io)
{
    return (struct account){{
        [METRIC_CPU_TIME] = cpu_ns,
        [METRIC_PAGE_FAULTS] = page_faults,
        [METRIC_IO_READ] = (int64_t)io->ReadTransferCount,
        [METRIC_IO_WRITE] = (int64_t)io->WriteTransferCount,
    }};
}

bool job_read(const struct job *job, struct account *whole, int64_t *processes)
{
    JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION totals;
    if (!job->handle ||
        !QueryInformationJobObject(job->handle, JobObjectBasicAndIoAccountingInformation, &totals,
                                   sizeof totals, NULL))
        return false;
    const JOBOBJECT_BASIC_ACCOUNTING_INFORMATION *basic = &totals.BasicInfo;
    int64_t time = basic->TotalUserTime.QuadPart + basic->TotalKernelTime.QuadPart;
    *whole = account_of(time * NS_PER_FILETIME, basic->TotalPageFaultCount, &totals.IoInfo);
    *processes = basic->TotalProcesses;
    return true;
}

struct account job_share_of(HANDLE process)
{
    struct native_memory memory = {0};
    IO_COUNTERS io = {0};
    native_memory(process, &memory);
    GetProcessIoCounters(process, &io);
    return account_of(windows_process_coarse_ns(process), memory.page_faults, &io);
}

bool job_keeps_totals(void)
{
    struct job job = {.handle = CreateJobObjectW(NULL, NULL)};
    struct account whole;
    int64_t processes;
    bool keeps = job_read(&job, &whole, &processes);
    job_close(&job);
    return keeps;
}
