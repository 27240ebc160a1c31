// libpq, loaded on first use. A function that is missing here fails to link.
#pragma once

#include "core/library.h"

#include <libpq-fe.h>

#define LIBPQ "libpq.so.5"

#define PQbinaryTuples LIBRARY_FUNCTION(LIBPQ, PQbinaryTuples)
#define PQcancel LIBRARY_FUNCTION(LIBPQ, PQcancel)
#define PQclear LIBRARY_FUNCTION(LIBPQ, PQclear)
#define PQcmdTuples LIBRARY_FUNCTION(LIBPQ, PQcmdTuples)
#define PQconnectdbParams LIBRARY_FUNCTION(LIBPQ, PQconnectdbParams)
#define PQconninfoFree LIBRARY_FUNCTION(LIBPQ, PQconninfoFree)
#define PQconninfoParse LIBRARY_FUNCTION(LIBPQ, PQconninfoParse)
#define PQerrorMessage LIBRARY_FUNCTION(LIBPQ, PQerrorMessage)
#define PQfinish LIBRARY_FUNCTION(LIBPQ, PQfinish)
#define PQfmod LIBRARY_FUNCTION(LIBPQ, PQfmod)
#define PQfname LIBRARY_FUNCTION(LIBPQ, PQfname)
#define PQfreeCancel LIBRARY_FUNCTION(LIBPQ, PQfreeCancel)
#define PQfreemem LIBRARY_FUNCTION(LIBPQ, PQfreemem)
#define PQftype LIBRARY_FUNCTION(LIBPQ, PQftype)
#define PQgetCancel LIBRARY_FUNCTION(LIBPQ, PQgetCancel)
#define PQgetCopyData LIBRARY_FUNCTION(LIBPQ, PQgetCopyData)
#define PQgetResult LIBRARY_FUNCTION(LIBPQ, PQgetResult)
#define PQgetisnull LIBRARY_FUNCTION(LIBPQ, PQgetisnull)
#define PQgetlength LIBRARY_FUNCTION(LIBPQ, PQgetlength)
#define PQgetvalue LIBRARY_FUNCTION(LIBPQ, PQgetvalue)
#define PQnfields LIBRARY_FUNCTION(LIBPQ, PQnfields)
#define PQputCopyData LIBRARY_FUNCTION(LIBPQ, PQputCopyData)
#define PQputCopyEnd LIBRARY_FUNCTION(LIBPQ, PQputCopyEnd)
#define PQresultErrorField LIBRARY_FUNCTION(LIBPQ, PQresultErrorField)
#define PQresultStatus LIBRARY_FUNCTION(LIBPQ, PQresultStatus)
#define PQsendDescribePrepared LIBRARY_FUNCTION(LIBPQ, PQsendDescribePrepared)
#define PQsendPrepare LIBRARY_FUNCTION(LIBPQ, PQsendPrepare)
#define PQsendQuery LIBRARY_FUNCTION(LIBPQ, PQsendQuery)
#define PQsendQueryParams LIBRARY_FUNCTION(LIBPQ, PQsendQueryParams)
#define PQsetNoticeProcessor LIBRARY_FUNCTION(LIBPQ, PQsetNoticeProcessor)
#define PQsetSingleRowMode LIBRARY_FUNCTION(LIBPQ, PQsetSingleRowMode)
#define PQstatus LIBRARY_FUNCTION(LIBPQ, PQstatus)
#define PQtransactionStatus LIBRARY_FUNCTION(LIBPQ, PQtransactionStatus)
#define PQunescapeBytea LIBRARY_FUNCTION(LIBPQ, PQunescapeBytea)
