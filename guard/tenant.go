package guard

// TenantAllowed reports whether a store may serve a tenant: any tenant while no canary is set, and
// then only the canary.
func TenantAllowed(canary, tenant string) bool {
	return tenant != "" && (canary == "" || canary == tenant)
}
