"""Files and object storage. No folder of statistics imports this one."""
